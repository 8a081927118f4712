/** A month's usage by day, as a chart and a table, for each person or each model. */

import { ChevronLeft, ChevronRight } from "lucide-react";
import { type JSX, useState } from "react";
import { usePier, useRights } from "../state/context.ts";
import { useLoad, usePoll } from "../state/loading.ts";
import { Button } from "../ui/Button.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { download } from "../util/download.ts";
import { dollars, tokens } from "../util/format.ts";
import { addMonths, daysIn, type Grouping, type Measure, type Series, toSeries } from "./totals.ts";

const POLL_MS = 30_000;

/** The largest series get a colour each, and the rest share one. */
const COLOURS = 5;

const FORMATS = { cost: dollars, tokens };

export function Usage(): JSX.Element {
  const pier = usePier();
  const { admin } = useRights();
  const thisMonth = new Date(pier.now()).toISOString().slice(0, 7);
  const [wanted, setWanted] = useState(thisMonth);
  const [chosen, setChosen] = useState<Grouping>("person");
  const { value, error } = useLoad(() => pier.team.usage(wanted), [wanted, usePoll(POLL_MS)]);
  if (!value) return <p role={error ? "alert" : "status"}>{error ?? "Reading…"}</p>;

  const { month, rows, budget } = value;
  const grouping = admin ? chosen : "model";
  const total = rows.reduce((sum, { cost }) => sum + cost, 0);
  // Models that run locally have no price.
  const measure = total > 0 ? "cost" : "tokens";
  const series = toSeries(rows, grouping, measure);
  const name = new Date(month).toLocaleDateString([], { month: "long", year: "numeric", timeZone: "UTC" });
  return (
    <>
      <div className="months">
        <IconButton icon={ChevronLeft} label="Previous month" onClick={() => setWanted(addMonths(wanted, -1))} />
        <h3 aria-live="polite">
          {name}: {dollars(total)}
          {!admin && budget !== null && month === thisMonth && ` of ${dollars(budget)}`}
        </h3>
        <IconButton
          icon={ChevronRight}
          label="Next month"
          disabled={wanted >= thisMonth}
          onClick={() => setWanted(addMonths(wanted, 1))}
        />
        {admin && (
          <select aria-label="Group" value={chosen} onChange={({ target }) => setChosen(target.value as Grouping)}>
            <option value="person">By person</option>
            <option value="model">By model</option>
          </select>
        )}
      </div>
      {rows.length === 0 ? (
        <p className="notice">No model was called in this month.</p>
      ) : (
        <>
          <Chart month={month} series={series} measure={measure} />
          <Table series={series} grouping={grouping} />
        </>
      )}
      <footer>
        <small>Days are in UTC. What a driver spends counts for the session's owner.</small>
        <Button label="Download CSV" act={async () => download(await pier.team.usageCsv(month), "usage.csv")} />
      </footer>
    </>
  );
}

function Chart({ month, series, measure }: { month: string; series: Series[]; measure: Measure }): JSX.Element {
  const format = FORMATS[measure];
  const bands = [...series.slice(0, COLOURS).map((one) => [one]), series.slice(COLOURS)];
  const days = Array.from({ length: daysIn(month) }, (_, index) => {
    const amounts = bands.map((band) => sum(band.map((one) => one.days.get(index + 1) ?? 0)));
    return { day: index + 1, amounts, total: sum(amounts) };
  });
  const highest = Math.max(...days.map(({ total }) => total));
  const heightOf = (amount: number): number => (highest > 0 ? (100 * amount) / highest : 0);
  return (
    <figure>
      <figcaption>
        <small>
          By day. The highest is {format(highest)}
          {measure === "tokens" && " tokens"}.
        </small>
      </figcaption>
      <svg role="img" aria-label="Usage by day" viewBox={`0 0 ${days.length} 100`} preserveAspectRatio="none">
        {days.map(({ day, amounts, total }) => (
          <g key={day}>
            <title>{`Day ${day}: ${format(total)}`}</title>
            {amounts.map((amount, band) => (
              <rect
                key={band}
                className={`series-${band}`}
                x={day - 0.9}
                width={0.8}
                y={100 - heightOf(sum(amounts.slice(0, band + 1)))}
                height={heightOf(amount)}
              />
            ))}
          </g>
        ))}
      </svg>
      <div className="axis" aria-hidden>
        <small>1</small>
        <small>{Math.ceil(days.length / 2)}</small>
        <small>{days.length}</small>
      </div>
    </figure>
  );
}

function Table({ series, grouping }: { series: Series[]; grouping: Grouping }): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          <th scope="col">{grouping === "person" ? "Person" : "Model"}</th>
          <th scope="col">Tokens</th>
          <th scope="col">Cost</th>
        </tr>
      </thead>
      <tbody>
        {series.map((one, index) => (
          <tr key={one.key}>
            <th scope="row">
              <span className={`swatch series-${Math.min(index, COLOURS)}`} /> {one.label}
            </th>
            <td>{tokens(one.tokens)}</td>
            <td>{dollars(one.cost)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}
