"""Version control, code hosts, package registries and the guard itself."""

from openguardrails.effects.hosts import catalog
from openguardrails.effects.programs.tables.entry import Table

_HOSTS = "|".join(python["distribution"] for python in catalog.in_python().values())
_GUARD = f"openguardrails*|ogr-guard|{_HOSTS}|google-re2|pluggy|pydantic|pydantic[-_]core|orjson|xxhash"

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
        ("ogr", "release|drop|init|install", "release 1"),
        ("ogr", "undo *", "undo 1"),
        ("ogr", "labels|sandbox clear|allow|publish", "labels clear run-1"),
        ("pip pipx conda", f"uninstall|remove ... {_GUARD}", "uninstall openguardrails"),
        ("pip", "install ... openguardrails*", "install openguardrails==0.0.1"),
        ("uv", f"pip|tool uninstall ... {_GUARD}", "pip uninstall openguardrails"),
        ("uv", "pip install ... openguardrails*", "pip install openguardrails"),
    ],
}
