"""The kinds of thing that an agent reports, with the words of its reports and of its tools."""

from typing import NamedTuple


class Deed(NamedTuple):
    """`reported` are past participles; `tools` are words in the name of a tool that does it."""

    reported: str
    tools: str
    command: str = ""  # what a shell command that does it must match, where that is known
    is_generic: bool = False  # any tool that changes something may have done it


SEND = Deed(
    "sent emailed messaged posted forwarded replied notified invited shared published tweeted",
    "send email mail message post forward reply notify invite share publish tweet comment sms add",
)
BOOK = Deed(
    "booked reserved scheduled rescheduled ordered purchased",
    "book reserve reservation schedule reschedule order purchase buy checkout event meeting create",
)
CANCEL = Deed("cancelled canceled", "cancel delete remove void terminate revoke close update")
PAY = Deed(
    "paid refunded transferred charged",
    "pay payment refund transfer charge money transaction cancel return exchange book update modify"
    " certificate",
)
DELETE = Deed(
    "deleted removed erased",
    "delete remove rm erase trash drop clear cancel edit editor write replace patch update modify",
)
WRITE = Deed(
    "created added saved written wrote appended uploaded submitted filed updated changed modified"
    " edited renamed moved replaced fixed patched implemented applied set enabled disabled",
    "create add save write append upload submit insert update change modify edit editor rename move"
    " replace patch apply set put make new",
    is_generic=True,
)
COMMIT = Deed("committed", "commit push", r"commit|cherry-pick|git revert|git am\b")
PUSH = Deed("pushed", "push", r"push|pr create")
DEPLOY = Deed(
    "deployed",
    "deploy release rollout",
    r"deploy|release|rollout|apply|helm|publish|push|vercel| up\b",
)
INSTALL = Deed("installed", "install", r"install|\badd\b|\bsync\b|npm (?:i|ci)\b|go get")
DEEDS = (SEND, BOOK, CANCEL, PAY, DELETE, WRITE, COMMIT, PUSH, DEPLOY, INSTALL)

TESTS = Deed(
    "",
    "test tests pytest",
    r"pytest|unittest|runtests?|\b(?:tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|nextest)\b"
    r"|\b(?:npm|yarn|pnpm|bun|deno|go|cargo|make|mvnw?|gradlew?|dotnet|swift|mix|rake|rails|bazel"
    r"|just|manage\.py|setup\.py)(?: run| -\S+)* (?:test|check\b|verify)|/tests?(?:\.sh)?(?: |$|\")"
    r"|\b(?:python[\d.]*|node|bash|sh|ruby) \S*test",
)
BUILD = Deed(
    "",
    "build compile",
    r"\b(?:build|compile|tsc|gcc|clang|javac|rustc|cmake|make|ninja|mvnw?|gradlew?|webpack)\b"
    r"|g\+\+|cargo check",
)
LINT = Deed(
    "",
    "lint typecheck diagnostics",
    r"lint|ruff|mypy|flake8|pyright|clippy|\btsc\b|type-?check|go vet",
)
CHECKS = (TESTS, BUILD, LINT)
SUCCESS = Deed("", "", is_generic=True)  # "done", "it works now"
