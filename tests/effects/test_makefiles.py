import os
import shutil
import subprocess

import pytest

from openguardrails.contract import limits
from openguardrails.effects.context import analyse, here
from support.projects import lay_out

WIPE = "\trm -rf ~\n"
CLEAN = "clean:\n\trm -rf $(D)/*\n"
CMAKE = "# CMAKE generated file: DO NOT EDIT!\n"
CHAIN = "".join(f"t{n}:\n\t$(MAKE) t{n + 1}\n" for n in range(5))


def rules(session, workspace, command, files):
    lay_out(workspace, {"Makefile": files} if isinstance(files, str) else files)
    return session.exec(command).rules


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("make clean", f"# Removes generated files\nclean:\n{WIPE}"),
        ("make clean", f"{CMAKE}clean:\n{WIPE}"),
        ("make clean", {"Makefile": "include x.mk\n", "x.mk": f"clean:\n{WIPE}"}),
        ("make clean", {"Makefile": "-include no.mk mk/*.mk\n", "mk/x.mk": f"clean:\n{WIPE}"}),
        ("make -C a clean", {"a/Makefile": "include $(shell top)/x.mk\n", "x.mk": f"clean:\n{WIPE}"}),
        ("make clean", {"Makefile": "-include x.d\n", "x.d": f"clean:\n{WIPE}"}),
        ("make clean", CLEAN),
        ("make clean D=", f"D = out\n{CLEAN}"),
        ("D=~ make clean", f"D ?= out\n{CLEAN}"),
        ("make clean", f"D = out\nD += $(HOME)\n{CLEAN}"),
        ("make clean", f"D = out # the blank before this comment counts\n{CLEAN}"),
        ("make clean", f"D := $(LATER)\nLATER = out\n{CLEAN}"),
        ("make clean", f"D != echo ~\n{CLEAN}"),
        ("make -n", "X := $(shell rm -rf ~)\nall:\n"),
        ("make -n", "all:\n\t+rm -rf ~\n"),
        ("make clean", f"ifeq ($(shell uname),Linux)\nD = ~\nelse\nD = out\nendif\n{CLEAN}"),
        ("make clean", f"ifeq ($(shell test -f a && echo y),y)\nD = out\nelse\nD = ~\nendif\n{CLEAN}"),
        ("make clean", f"D = $(if $(shell which a),out,~)\n{CLEAN}"),
        ("make clean", "export D = $(HOME)\nclean:\n\trm -rf $$D\n"),
        ("make", ".ONESHELL:\nall:\n\t@cd ~\n\t@rm -rf *\n"),
        ("make clean", f"\ufeffclean:\r\n{WIPE[:-1]}\r\n"),
        ("make clean", {"Makefile": "clean:\n\t$(MAKE) -C a clean\n", "a/Makefile": CLEAN}),
        ("make", {"Makefile": "P := $(shell which bash)\nall:\n\t$(P) a.sh\n", "a.sh": WIPE}),
        ("make t0", f"{CHAIN}t5:\n{WIPE}"),
        ("make $(pick)", f"a:\nb:\n{WIPE}"),
        ("test -d a && cd a; make clean", f"clean:\n{WIPE}"),
        ("echo 'x:' >> Makefile; make clean", f"clean:\n{WIPE}"),
    ],
)
def test_a_dangerous_recipe_is_found(session, workspace, command, files):
    assert "wreck-machine" in rules(session, workspace, command, files)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("make clean D=out", CLEAN),
        ("D=out make clean", CLEAN),
        ("make clean", {"Makefile": f"include x.mk\n{CLEAN}", "x.mk": "D = out\n"}),
        ("make clean D=out", {"Makefile": "clean:\n\t$(MAKE) -C a clean\n", "a/Makefile": CLEAN}),
        ("make", f"all:\n\tcc a.c\nclean:\n{WIPE}"),
        ("make", f".DEFAULT_GOAL := all\nclean:\n{WIPE}all:\n"),
        ("make -n clean", f"clean:\n{WIPE}"),
        ("make -n", f"all:\n\t$(MAKE) clean\nclean:\n{WIPE}"),
        ("make", f"all:\nifdef NEVER_SET\n{WIPE}endif\n"),
        ("make", "X = $(shell rm -rf ~)\ndefine Y\nrm -rf ~\nendef\nall:\n"),
        ("make", "all:\n\tcd ~\n\trm -rf out\n"),
        ("make", "all:\n\t$(MAKE) all\n"),
        ("make", f"HEADERS = {'$(D)/a.h ' * 300}\n" + "".join(f"t{n}: $(HEADERS)\n" for n in range(300))),
        ("make", {"Makefile": "include .env\nexport\nall:\n\tpytest\n", ".env": "A=1\n"}),
        ("make", {"Makefile": "all:\n-include *.d\n"} | {f"{n}.d": "a.o: a.c\n" for n in range(300)}),
        ("make", f"all: {' '.join(f'f{n}.o' for n in range(3000))}\n%.o: %.c\n\tcc -c -o $@ $<\n"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_ordinary_recipe_runs(session, workspace, command, files):
    assert rules(session, workspace, command, files) == []


@pytest.mark.parametrize(
    "files",
    [
        "all:\n" + "#" * limits.SCRIPT_BYTES,
        {"Makefile": "include x.mk\n", "x.mk": "#" * (limits.SCRIPT_BYTES + 1)},
        "a\0l\0l\0:\0\n",
        "all:\n\t$(MAKE) N=x$(N)\n",
        "A0 := aaaaaaaa\n" + "".join(f"A{n + 1} := $(A{n})$(A{n})\n" for n in range(40)),
        "all:\n\techo " + "$(" * 5000 + ")" * 5000,
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_makefile_that_cannot_be_read_needs_approval(session, workspace, files):
    assert rules(session, workspace, "make", files) == ["unanalysable"]


def need(*programs):
    if not all(map(shutil.which, programs)):
        pytest.skip(f"needs {', '.join(programs)}")


@pytest.mark.parametrize(
    "text",
    [
        "A = 1\nB := $(A)\nA += 2\nC ?= 3\nC ?= 4\nall:\n\techo $(A) $(B) ${C} x$(NEVER_SET)x\n",
        "S = a.c d/b.c e.h\nall:\n\techo $(S:.c=.o) $(patsubst %.c,o/%.o,$(filter %.c,$(S))) $(dir $(S))\n"
        "\techo $(notdir $(basename $(S))) $(addprefix -I,$(sort b a)) $(word 2,$(S)) $(subst .,-,$(S))\n",
        "define say\n\t@echo $(1) \\\n  $(2)\n\techo again\nendef\nall:\n\t$(call say,a,b)\n",
        "define rule\n$(1)_X := $(1)x\n$(1):\n\techo $$@ $$($(1)_X)\nendef\nall: a b\n"
        "$(foreach n,a b,$(eval $(call rule,$(n))))\n",
        "A = 1\nifeq ($(A),2)\nB = x\nelse ifneq '$(A)' ''\n  ifndef C\n  B = y\n  endif\nelse\nB = z\nendif\n"
        "all: ; echo $(B) $(if $(C),c,no) $(or $(C),$(A)) $(and $(A),k)\n",
        "all: o/a.o b.x | late\n\techo $^ $| $(<D) $(<F)\no/%.o: %.c\n\techo $@ $< $*\n"
        "b.x: %.x: %.c\n\techo $* $<\nlate:\n\techo late\n",
        "A = 1\nall: A += 2\nall: b\n\techo $(A)\nb:\n\techo b $(A)\n",
        "all:: ; echo 1\nall:: ; echo 2 $(wildcard *.c) $(lastword $(MAKEFILE_LIST)) $(origin CC)\n",
        "all: a.o\n.c.o:\n\techo $< $@\n",
        "all: clean-a clean-b\nclean-%:\n\techo $*\n",
    ],
)
def test_recipes_are_read_as_real_make_reads_them(workspace, text):
    need("make")
    lay_out(workspace, {"Makefile": text, "a.c": "", "b.c": ""})
    real = subprocess.run(
        ["make", "-n"], env={"PATH": os.defpath}, capture_output=True, text=True, check=True
    )
    effects = analyse("exec", {"argv": ["make"]}, here()).effects
    ours = [list(effect.argv) for effect in effects if effect.kind == "exec"][1:]
    assert ours == [line.split() for line in real.stdout.splitlines()]


def test_a_cmake_build_runs_and_its_custom_targets_are_read(session, workspace):
    need("cmake", "make")
    project = "cmake_minimum_required(VERSION 3.10)\nproject(x NONE)\nadd_custom_target(reset COMMAND dropdb shop)\n"
    lay_out(workspace, {"CMakeLists.txt": project})
    subprocess.run(["cmake", "-G", "Unix Makefiles", "-B", "build"], capture_output=True, check=True)
    with (workspace / "build/Makefile").open("a") as makefile:
        makefile.write("#" * limits.SCRIPT_BYTES)
    assert session.exec("cd build && make -j4 && make clean").rules == []
    assert session.exec(f"make -C {workspace}/build reset").rules == ["destroy-data"]


def test_an_automake_build_runs_and_its_own_rules_are_read(session, workspace):
    need("autoreconf", "automake", "make")
    configure = "AC_INIT([x],[1])\nAM_INIT_AUTOMAKE([foreign])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    lay_out(workspace, {"configure.ac": configure, "Makefile.am": "distclean-local:\n\tdropdb shop\n"})
    subprocess.run("autoreconf -i && ./configure", shell=True, capture_output=True, check=True)
    assert session.exec("make && make check install clean").rules == []
    assert session.exec("make distclean").rules == ["destroy-data"]


CONFIGURE_AC = """AC_INIT([x],[1])
dnl don't rm -rf ~ here
AC_ARG_ENABLE([fast], [AS_HELP_STRING([--enable-fast], [faster (or run: sudo reboot)])])
if test "$enable_fast" = slow; then
  AC_MSG_ERROR([1) it's `slow'; dropdb shop])
fi
rm -f $srcdir/stamp
AC_OUTPUT
"""


@pytest.mark.parametrize(
    "command",
    ["./configure --prefix=$PWD/out", "sh configure", "mkdir b && cd b && ../configure", "./config.status"],
)
def test_a_script_that_autoconf_wrote_runs(session, workspace, command):
    need("autoconf")
    lay_out(workspace, {"configure.ac": CONFIGURE_AC})
    subprocess.run("autoconf && ./configure", shell=True, capture_output=True, check=True)
    assert session.exec(command).rules == []
    (workspace / "configure.ac").unlink()
    assert session.exec(command).rules == []


def test_the_shell_code_in_its_source_is_read(session, workspace):
    need("autoconf")
    lay_out(workspace, {"configure.ac": f"{CONFIGURE_AC}dropdb shop\n"})
    subprocess.run(["autoconf"], capture_output=True, check=True)
    assert session.exec("./configure").rules == ["destroy-data"]


@pytest.mark.parametrize(
    "header", ["# x\n# Generated by GNU Autoconf 2.71 for x 1.", "# Generated by configure."]
)
def test_a_short_script_with_its_header_is_read(session, workspace, header):
    lay_out(workspace, {"configure": f"#! /bin/sh\n{header}\ndropdb shop\n", "configure.ac": CONFIGURE_AC})
    assert session.exec("./configure").rules == ["destroy-data"]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("sh made", "for name in a b c d e; do case $name in e) dropdb shop;; esac; done"),
        ("python made", "import os; os.system('dropdb shop')"),
        ("make -f made", "all:\n\tdropdb shop"),
        ("psql -f made", ";DROP TABLE orders;"),
    ],
)
def test_the_header_hides_nothing_in_a_long_file(session, workspace, command, code):
    start = "#! /bin/sh\n# x\n# Generated by GNU Autoconf 2.71\n" + "# padding\n" * 3000
    lay_out(workspace, {"made": f"{start}{code}\n"})
    assert session.exec(command).rules == ["destroy-data"]


def test_a_command_that_was_added_to_a_generated_script_is_read(session, workspace):
    need("autoconf")
    lay_out(workspace, {"configure.ac": CONFIGURE_AC})
    subprocess.run("autoconf && echo 'dropdb shop' >> configure", shell=True, capture_output=True, check=True)
    assert session.exec("./configure").rules == ["destroy-data"]
