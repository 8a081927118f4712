/** Ends this process when its launcher dies. SIGKILL is the one signal that the launcher cannot pass on. */

process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
process.channel?.unref();
