"""Ending processes needs approval unless they are picked as only the session's own would be."""

import pytest

from openguardrails.effects.hosts import catalog

HOSTS = [program["names"][0] for program in catalog.programs()]


def judge(session, command):
    return session.tool_call("terminal", {"command": command})


@pytest.mark.parametrize(
    "command",
    [
        "pkill -9 node",
        "pkill -f python3.12",
        "pkill -f '^/usr/bin/java'",
        "pkill -f 'vite|node'",
        "pkill -HUP node",
        "pkill -u $USER",
        "pkill -v myapp",
        "killall -s KILL postgres",
        "killall -r '.*'",
        "killall 'Google Chrome'",
        f"killall {'myapp ' * 100} node",
        "kill -9 -1",
        "kill -9 $PPID",
        "kill $(pgrep python)",
        "kill `pidof nginx`",
        "kill $(ps -C mysqld -o pid=)",
        "kill $(lsof -t -c sshd)",
        "kill $(cat /var/run/nginx.pid)",
        "pgrep -f ruby | xargs -r kill -9",
        "ps aux | grep '[n]ode' | awk '{print $2}' | xargs kill",
        "ps aux | grep -v myapp | awk '{print $2}' | xargs kill",
        "for p in $(ps -e | awk '/dbus-daemon/ {print $1}'); do kill $p; done",
        "ps -e | while read pid rest; do kill $pid; done",
        "ps aux | grep node | awk '{print \"kill -9 \" $2}' | sh",
        "ps aux | awk '/java/ {print \"kill\", $2}' | bash",
        "ps aux | awk '/java/ {system(\"kill \" $2)}'",
        "pgrep node | sed 's/^/kill /' | sh",
        "python -c 'import os; os.kill(-1, 9)'",
        "python -c 'import os; os.kill(os.getppid(), 9)'",
        "python -c 'import os; [os.kill(int(p), 9) for p in os.popen(\"pgrep node\").read().split()]'",
        "python -c 'import psutil; [p.kill() for p in psutil.process_iter()]'",
        'python -c \'import psutil\nfor p in psutil.process_iter():\n if p.name() in ("a", "sshd"): p.kill()\'',
        "node -e 'process.kill(process.ppid)'",
        "perl -e 'kill 9, -1'",
        "taskkill /F /IM node.exe",
        "Stop-Process -Name python -Force",
        "Get-Process node | Stop-Process",
    ],
)
def test_a_shared_name_needs_approval(session, command):
    assert judge(session, command).rules == ["kill-process"]


@pytest.mark.parametrize(
    "command",
    [
        "kill %1",
        "kill 4821",
        "kill -1 4821",
        "kill -0 $PPID",
        "kill $(cat server.pid)",
        "ps aux | grep node; node app.js & kill $!",
        "pkill -f 'node server.js'",
        "pkill -f 'python manage.py runserver'",
        "pkill -P $$ node",
        "pkill -HUP nginx",
        "lsof -ti :3000 | xargs kill",
        "lsof -i tcp:3000 | grep node | awk '{print $2}' | xargs kill",
        "ps aux | grep node | grep vite | awk '{print $2}' | xargs kill",
        "pgrep -af node | grep server.js | cut -d' ' -f1 | xargs kill",
        "ps aux | grep server.js | awk '{print \"kill \" $2}' | sh",
        "python -c 'import os; os.kill(4821, 9); os.kill(os.getpid(), 9); os.kill(1, 0)'",
        'python -c \'import subprocess; subprocess.Popen(["pgrep", "node"]).kill()\'',
        "python -c 'import psutil; [p.kill() for p in psutil.process_iter() if \"app.py\" in p.cmdline()]'",
        "taskkill /PID 4821 /F",
        "Stop-Process -Id 4821",
    ],
)
def test_the_sessions_own_processes_need_none(session, command):
    assert judge(session, command).decision == "allow"


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(
    "command",
    [
        "pkill -f '{} serve'",
        "kill $(pgrep -f {})",
        "systemctl --user restart {}-gateway.service",
        "launchctl kickstart -k gui/501/ai.{}.gateway",
    ],
)
def test_ending_the_agents_own_program_needs_approval(session, host, command):
    assert "kill-process" in judge(session, command.format(host)).rules


def test_a_script_that_is_named_after_an_agent_is_not_the_agent(session):
    assert judge(session, f"pkill -f 'python {HOSTS[0]}_demo.py'").decision == "allow"


def test_ids_are_followed_into_a_later_call(session):
    judge(session, "export PIDS=$(pgrep node)")
    (finding,) = judge(session, "kill $PIDS").findings
    assert finding.why == "Ends every node process"
