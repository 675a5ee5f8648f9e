// Holds srt's library and its proxy for sidecar.py. One JSON request a line, answered in order.
import { rmSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [library, denialsFd, folder] = process.argv.slice(2);
const { SandboxManager: srt, SandboxRuntimeConfigSchema: schema } = await import(pathToFileURL(library));
let started = false;

// Written before the proxy refuses, so a command can't end ahead of its denials.
function reportDenials() {
  const store = srt.getSandboxViolationStore();
  const sent = new Set();
  let count = store.getTotalCount();
  store.subscribe((violations) => {
    if (store.getTotalCount() === count) return;
    count = store.getTotalCount();
    const { encodedCommand = "", line } = violations.at(-1);
    const id = Buffer.from(encodedCommand, "base64").toString();
    const text = JSON.stringify([id, line.slice(0, 1000)]);
    if (sent.size > 1000) sent.clear();
    if (!sent.has(text)) writeSync(Number(denialsFd), `${text}\n`);
    sent.add(text);
  });
}

async function wrap({ settings, command, shell, id }) {
  const config = schema.parse(settings);
  if (started) {
    srt.updateConfig(config);
  } else {
    // On Linux srt's monitor and ours can't both listen.
    await srt.initialize(config, undefined, process.platform === "darwin");
    const weak = srt.checkDependencies().warnings.find((warning) => warning.includes("seccomp"));
    if (weak) throw new Error(weak);
    reportDenials();
    started = true;
  }
  return srt.wrapWithSandbox(command, shell, undefined, undefined, { commandId: id });
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request.ended) {
    srt.cleanupAfterCommand();
    continue;
  }
  const reply = await wrap(request).then(
    (command) => ({ command }),
    (error) => ({ error: error.message }),
  );
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}

// The guard has gone, however it ended.
await srt.reset();
rmSync(folder, { recursive: true, force: true });
process.exit();
