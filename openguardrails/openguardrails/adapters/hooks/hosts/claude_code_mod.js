// Written by `ogr install claude-code`. No hook can change the output of a tool that failed, so this mod masks it.
const COMMAND = "HOOK_COMMAND"
const WITHHELD = "[OpenGuardrails withheld this tool's error, since it could not be checked. Tell the user.]"

export const register = on => {
  on("tool.call", async ($, call, next) => {
    const ran = await next(call)
    if (!ran.isError) return ran
    try {
      const event = {
        session_id: await $.session.id(),
        tool_name: call.tool,
        tool_use_id: call.tool_use_id,
        error: ran.text,
      }
      const hook = await $.process.run(["/bin/sh", "-c", COMMAND], { stdin: JSON.stringify(event) })
      const shown = JSON.parse(hook.stdout)
      return shown === ran.text ? ran : { deny: shown }
    } catch {
      return { deny: WITHHELD }
    }
  })
}
