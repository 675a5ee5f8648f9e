// Holds srt's library and its proxy for sidecar.py. One JSON request a line, answered in order.
import { AsyncLocalStorage } from "node:async_hooks";
import { rmSync, writeSync } from "node:fs";
import { Server } from "node:http";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [library, denialsFd, questionsFd, folder] = process.argv.slice(2);
const { SandboxManager: srt, SandboxRuntimeConfigSchema: schema } = await import(pathToFileURL(library));
let started = false;

// srt doesn't say which command it asks about. The user name in the request to its proxy does.
const login = new AsyncLocalStorage();
Server.prototype.emit = function (event, ...args) {
  const header = args[0]?.headers?.["proxy-authorization"];
  return login.run(header, () => Object.getPrototypeOf(Server.prototype).emit.call(this, event, ...args));
};
const decoded = (text = "") => Buffer.from(text, "base64").toString();
const waiting = new Map();
let asked = 0;

function ask({ host, port }) {
  const id = decoded(decoded(login.getStore()?.split(" ").at(-1)).match(/^srt\.([^:]*)/)?.[1]);
  writeSync(Number(questionsFd), `${JSON.stringify([++asked, id, host, port])}\n`);
  return new Promise((answer) => waiting.set(asked, answer));
}

// Written before the proxy refuses, so a command can't end ahead of its denials.
function reportDenials() {
  const store = srt.getSandboxViolationStore();
  const sent = new Set();
  let count = store.getTotalCount();
  store.subscribe((violations) => {
    if (store.getTotalCount() === count) return;
    count = store.getTotalCount();
    const { encodedCommand = "", line } = violations.at(-1);
    const id = decoded(encodedCommand);
    const text = JSON.stringify([id, line.slice(0, 1000)]);
    if (sent.size > 1000) sent.clear();
    if (!sent.has(text)) writeSync(Number(denialsFd), `${text}\n`);
    sent.add(text);
  });
}

async function wrap({ settings, command, shell, id }) {
  const config = schema.parse(settings);
  if (!started) {
    // On Linux srt's monitor and ours can't both listen.
    await srt.initialize(config, ask, process.platform === "darwin");
    const weak = srt.checkDependencies().warnings.find((warning) => warning.includes("seccomp"));
    if (weak) throw new Error(weak);
    reportDenials();
    started = true;
  }
  // The session's network has one relay to the proxy, so a sandbox starts none of its own.
  srt.updateConfig({ ...config, socatPath: "true" });
  return srt.wrapWithSandbox(command, shell, undefined, undefined, { commandId: id });
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request.ended) {
    srt.cleanupAfterCommand();
    continue;
  }
  if (request.answers) {
    waiting.get(request.answers)(request.allow || { allow: false, reason: request.reason });
    waiting.delete(request.answers);
    continue;
  }
  const reply = await wrap(request).then(
    (command) => ({ command, proxy: srt.getProxyPort() }),
    (error) => ({ error: error.message }),
  );
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}

// The guard has gone, however it ended.
await srt.reset();
rmSync(folder, { recursive: true, force: true });
process.exit();
