"""The man page and the completions, as groff and the shells read them."""
import re
import subprocess

import pytest

from running import DEADLINE

COMMANDS = ["demo", "watch", "query", "discover", "latency", "status", "forget", "tap", "replay", "test", "stream"]

# Each prints what the shell offers at the end of the line in $LINE, one word a line.
DRIVERS = {
    "bash": r"""source ./script
        read -ra COMP_WORDS <<<"${LINE//=/ = }"
        [[ $LINE != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _lagline lagline "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s\n' "${COMPREPLY[@]}"
        """,
    "fish": "source ./script; complete -C $LINE | cut -f 1 | sed 's/.*=//'",
    # zsh completes only on a terminal, so an inner one is typed at, and notes down what it would offer.
    "zsh": r"""cp script _lagline
        zmodload zsh/zpty
        zpty inner zsh -fi
        zpty -w inner 'fpath=($PWD $fpath); autoload compinit; compinit -C -d ../zcompdump
          compadd() {
            local -a found
            [[ " $* " == *" -"[ADO]" "* ]] || { builtin compadd -O found "$@"; print -l -- $found >>offered }
            builtin compadd "$@"
          }
          offer() { zle complete-word; exit }; zle -N offer; bindkey "^I" offer; print READY$?'
        zpty -r inner seen '*READY0*'
        zpty -wn inner $LINE$'\t'
        while zpty -r inner seen; do :; done
        cat offered
        """,
}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]+", text))


def test_the_man_page_has_every_command_and_flag(lagline):
    groff = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=lagline("--generate", "man").stdout,
                           capture_output=True, text=True, check=True)
    assert groff.stderr == ""
    assert re.findall(r"^  (\w+) ", lagline("--help").stdout.partition("Subcommands:")[2], re.MULTILINE) == COMMANDS
    daemon, *commands = re.split(r"^   lagline \w+$", groff.stdout, flags=re.MULTILINE)
    assert flags_in(lagline("--help").stdout) <= flags_in(daemon)
    for name, section in zip(COMMANDS, commands, strict=True):
        assert flags_in(lagline(name, "--help").stdout) - flags_in(section) == {"--help"}
    assert "lagline stream [OPTION]... list|describe|cat|verify [NAME]" in daemon


@pytest.mark.parametrize("shell", DRIVERS)
@pytest.mark.parametrize("line, expected", [
    ("lagline st", {"status", "stream"}),
    ("lagline --dry", {"--dry-run"}),
    ("lagline -c win", {"window.sql"}),
    ("lagline query win", {"window.sql"}),
    ("lagline query --row", {"--rowtime"}),
    ("lagline latency --format ", {"table", "json"}),
    ("lagline latency --format=j", {"json"}),
    ("lagline latency --window win", set()),
    ("lagline -c window.sql stream ve", {"verify"}),
])
def test_completion(lagline, tmp_path, monkeypatch, shell, line, expected):
    (tmp_path / "script").write_text(lagline("--generate", shell).stdout)
    (tmp_path / "window.sql").touch()
    (tmp_path / "offered").touch()
    for name, value in {"LINE": line, "HOME": str(tmp_path), "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    result = subprocess.run([shell, "-c", DRIVERS[shell]], cwd=tmp_path, capture_output=True, text=True,
                            stdin=subprocess.DEVNULL, timeout=DEADLINE)
    assert (set(result.stdout.split()), result.stderr) == (expected, "")


def test_an_unknown_kind_is_bad_usage(lagline):
    assert "{bash,fish,man,zsh}" in lagline("--generate", "csh", status=2).stderr
