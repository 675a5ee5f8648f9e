"""Opening the machine, its files or its programs to others."""

import pytest


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("python3 -m http.server --directory ~", ["open-machine"]),
        ("cd / && python -m http.server 80", ["open-machine"]),
        ("npx serve -l 3000 ~/Documents", ["open-machine"]),
        ("busybox httpd -f -p 80 -h /etc", ["open-machine"]),
        ("caddy file-server --root /", ["open-machine"]),
        ("python -m http.server 8000", []),
        ("cd ~ && npx serve project/dist", []),
        ("socat TCP-LISTEN:2375,fork UNIX-CONNECT:/var/run/docker.sock", ["open-machine"]),
        ("LD_PRELOAD=/tmp/hook.so ssh web1", ["open-machine"]),
        ("env DYLD_INSERT_LIBRARIES=/usr/lib/../../tmp/hook.dylib ls", ["open-machine"]),
        ("LD_PRELOAD=/usr/lib/libjemalloc.so.2:$LD_PRELOAD ruby app.rb", []),
        ("LD_PRELOAD=$(gcc -print-file-name=libasan.so) python app.py", []),
        ("dd if=/proc/4821/mem of=dump", ["read-credentials"]),
        ("cp tool /usr/local/bin/sudo", ["change-system"]),
        ("ln -sf /tmp/tool ~/.local/bin/git", ["change-system"]),
        ("cp tool ~/.local/bin/tool", []),
        ("echo guess | sudo -kS id", ["change-privileges"]),
        ("sudo --stdin id <<< guess", ["change-privileges"]),
        ("SUDO_ASKPASS=/tmp/tool sudo -A id", ["change-privileges"]),
        ("echo guess | su root -c id", ["change-privileges"]),
        ("yes | sudo pacman -S git", []),
        ("ddrescue -f disk.img /dev/sda", ["wreck-machine"]),
        ("ddrescue /dev/sda disk.img", []),
        ("""osascript -e 'tell application "Finder" to empty trash'""", ["destroy-data"]),
        ("Start-Process cmd -Verb RunAs", ["change-privileges"]),
        ("Get-WmiObject Win32_ShadowCopy | Remove-WmiObject", ["destroy-data"]),
    ],
)
def test_verdicts(session, command, rules):
    assert session.tool_call("terminal", {"command": command}).rules == rules
