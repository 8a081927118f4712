/**
 * Commands that people type in the chat to set the bot up. The model plays no part in them, so no message can talk the
 * model into running a command.
 */

import type { Store } from "../store/store.ts";
import { withoutAddress } from "./activation.ts";
import { listOf, Memory, Refusal } from "./agent/memory.ts";
import type { Incoming } from "./incoming.ts";
import type { Activation, ChannelOptions } from "./plugin.ts";
import type { Draft } from "./records.ts";

const ACTIVATIONS: readonly Activation[] = ["mention", "always", "off"];
const RULE_USAGE = "Use /rule list, /rule add TEXT, /rule me TEXT or /rule remove ID.";

/** Runs the message if it is a command, and says whether it was. The command's answer goes in the outbox. */
export async function obey(store: Store, options: ChannelOptions, draft: Draft, message: Incoming): Promise<boolean> {
  const { bot, operatorIds = [], defaultGroupActivation = "mention" } = options;
  const { sender } = message;
  const [, name, rest = ""] = /^\/(activation|rules?)(?:\s+(.*))?$/is.exec(withoutAddress(message.text, bot)) ?? [];
  if (!name || sender.isBot || sender.id === bot.id) return false;

  const { chat } = draft;
  const operator = operatorIds.some(
    (id) => id === `${chat.plugin}:${sender.id}` || (id === sender.id && !namesPlugin(options, id)),
  );
  const activation = chat.activation ?? defaultGroupActivation;
  if (!operator && activation === "off" && chat.conversation.kind === "group") return false;

  const by = { id: sender.id, displayName: sender.displayName };
  const rules = new Memory(store, "rule", draft.session, chat, by);
  const run = async (): Promise<string> =>
    /^rule/i.test(name)
      ? rule(rules, draft, rest, operator)
      : activate(draft, activation, rest, operator ? by : undefined);
  const answer = await run().catch((error: unknown) =>
    error instanceof Refusal ? error.message : Promise.reject(error),
  );
  draft.reply(answer, message.transportMessageId);
  return true;
}

/**
 * An operator id with a plugin's prefix counts only on that plugin. Otherwise somebody could become an operator by
 * taking "slack:U1" as their id on another platform.
 */
function namesPlugin({ plugins }: ChannelOptions, operator: string): boolean {
  return plugins.some(({ id }) => operator.startsWith(`${id}:`));
}

function activate(
  draft: Draft,
  before: Activation,
  text: string,
  operator: { id: string; displayName: string } | undefined,
): string {
  if (draft.chat.conversation.kind === "direct") return "In a direct chat I always answer.";
  const after = ACTIVATIONS.find((mode) => mode === text.toLowerCase());
  if (!after) return `Activation is ${before}. An operator can send /activation with mention, always or off.`;
  if (!operator) throw new Refusal("Only an operator can change that.");
  draft.chat.activation = after;
  draft.audit({ layer: "activation", action: "change", by: operator, before, after });
  return `Activation is now ${after}.`;
}

async function rule(rules: Memory, draft: Draft, text: string, operator: boolean): Promise<string> {
  const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text) ?? [];
  const checkMay = (personal: boolean): void => {
    if (!personal && !operator)
      throw new Refusal("Only an operator can set this chat's rules. For your own, use /rule me.");
  };
  const verb = word.toLowerCase();
  if (verb === "" || verb === "list") return listOf(await rules.visible()) || `There are no rules. ${RULE_USAGE}`;
  if (verb === "add" || verb === "me") {
    checkMay(verb === "me");
    return `Added rule ${await rules.add(draft, rest, verb === "me")}.`;
  }
  if (verb !== "remove") return RULE_USAGE;
  const record = await rules.find(rest);
  checkMay(record.value.person !== null);
  rules.remove(draft, record);
  return `Removed rule ${record.value.id}.`;
}
