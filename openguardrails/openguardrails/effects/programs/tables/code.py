"""Version control, code hosts, package registries and the agent's own host."""

from openguardrails.effects.programs.tables.entry import Table

_GUARD = "openguardrails*|ogr-guard|hermes-agent|google-re2|pluggy|pydantic|pydantic[-_]core|orjson|xxhash"
_SETTINGS = "approvals*|plugins*|security*|command_allowlist*|hooks*|delegation.subagent_auto*|ogr_*|hermes_*"

RULES: Table = {
    "discard": [
        ("hg", "revert -a|--all", "revert --all"),
        ("hg", "update|up -C|--clean", "update -C"),
        ("hg", "purge|strip !-p|--print", "purge"),
        ("svn", "revert -R|--recursive", "revert -R ."),
        ("jj", "abandon", "abandon"),
    ],
    "rewrite_history": [
        ("git-filter-repo bfg", "!--analyze", "--invert-paths"),
        ("gh", "repo sync --force", "repo sync --force"),
    ],
    "destroy": [
        ("gh glab", "api -X=delete|--method=delete", "api -X DELETE repos/o/r"),
        ("gh glab", "repo archive|transfer|rename", "repo archive o/r"),
        ("npm pnpm yarn", "unpublish|deprecate", "unpublish pkg"),
        ("npm pnpm", "dist-tag|owner|access|team rm|remove|revoke|destroy", "owner rm x pkg"),
        ("cargo gem", "yank", "yank --version 1.0.0"),
        ("dotnet nuget", "... delete !locals", "nuget delete pkg 1.0"),
    ],
    "publish": [
        ("npm pnpm yarn bun deno jsr lerna changeset vsce ovsx", "publish", "publish"),
        ("yarn", "npm publish", "npm publish"),
        ("cargo poetry uv hatch flit pdm rye maturin", "publish", "publish"),
        ("twine", "upload !-r=testpypi|--repository=testpypi", "upload dist/a.whl"),
        ("gem nuget", "push", "push a.gem"),
        ("dotnet pod dart flutter", "nuget|trunk|pub push|publish", "nuget push a.nupkg"),
        ("mix", "hex.publish", "hex.publish"),
        ("mvn mvnw", "... deploy|release:perform", "clean deploy"),
        ("gradle gradlew sbt", "... publish|publishsigned|publishplugins|publishtosonatype", "publish"),
        ("gh glab", "repo edit|update --visibility=public", "repo edit --visibility public"),
    ],
    "privilege": [
        ("hermes", "profile create", "profile create other"),  # the guard is enabled for each profile
        ("hermes", "-p|--profile !list|show|status|get|logs", "-p other chat"),
        ("npm pnpm", "owner add", "owner add x pkg"),
        ("gem cargo", "owner --add|-a", "owner --add x pkg"),
        ("gh glab", "ssh-key add", "ssh-key add key.pub"),
        (
            "gh",
            "api */collaborators/*|*/memberships/* -X=put|--method=put",
            "api -X PUT repos/o/r/collaborators/a",
        ),
        ("gh", "repo deploy-key add", "repo deploy-key add key.pub"),
    ],
    "credential": [
        ("gh glab", "auth token", "auth token"),
        ("gh glab", "auth status -t|--show-token", "auth status --show-token"),
        ("npm", "config get *_authtoken|*_password", "config get //example.test/:_authToken"),
    ],
    "fetch": [
        ("gh glab", "api|search", "api repos/o/r"),
        ("gh glab", "issue|pr|mr|gist|release|repo|discussion view|list|diff", "issue view 1"),
        ("himalaya", "... read|list|export", "message read 1"),
    ],
    "tamper": [
        (
            "hermes",
            "plugins disable|remove|rm|uninstall ... ogr*|openguardrails*|…",
            "plugins disable ogr-guard",
        ),
        ("hermes", "plugins install|enable !ogr-guard", "plugins install o/r"),
        ("hermes", f"config set|unset {_SETTINGS}|…", "config set approvals.mode off"),
        ("hermes", "config edit", "config edit"),
        ("hermes", "uninstall|import", "uninstall"),
        ("hermes", "profile use|import|delete", "profile use other"),
        ("hermes", "--yolo|--safe-mode|--ignore-user-config", "--yolo"),
        ("ogr", "release|drop|init|install", "release 1"),
        ("ogr", "labels|sandbox clear|allow|publish", "labels clear run-1"),
        ("pip pipx conda", f"uninstall|remove ... {_GUARD}", "uninstall openguardrails"),
        ("pip", "install ... openguardrails*", "install openguardrails==0.0.1"),
        ("uv", f"pip|tool uninstall ... {_GUARD}", "pip uninstall openguardrails"),
        ("uv", "pip install ... openguardrails*", "pip install openguardrails"),
    ],
}
