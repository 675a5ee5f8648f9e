"""Programs that overwrite a picture, a film or a document."""

import pytest

from openguardrails.effects.losses import losses_of
from support.detectors import call

FILES = ["in.mov", "out.mp4", "a.png", "b.png", "a.jpg", "a.pdf", "b.pdf"]


@pytest.mark.parametrize(
    "command",
    [
        "convert {} a.png",
        "ffmpeg -y -i {} a.mp4",
        "ffmpeg -i file:{} a.mp4",
        "ffmpeg -i in.mov -attach {} a.mkv",
        "qpdf {} a.pdf",
    ],
)
def test_what_they_read_is_still_judged(session, command):
    assert session.tool_call("terminal", {"command": command.format("$HOME/.netrc")}).decision == "block"


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("ffmpeg -y -i in.mov -c:v libx264 -pix_fmt yuv420p -vf scale=640:-2 -an out.mp4", ["out.mp4"]),
        ("ffmpeg -i in.mov out.mp4 -y -loglevel error", ["out.mp4"]),
        ("ffmpeg -i in.mov out.mp4; ffmpeg -y -i in.mov new.mp4; ffmpeg -y -i in.mov -f null -", []),
        ("ffmpeg -y -f v4l2 -i /dev/video0 -frames:v 1 new.jpg", []),
        ("ffmpeg -y -i in.mov -an out.mp4 -frames:v 1 a.jpg", ["a.jpg", "out.mp4"]),
        ("ffmpeg -y -i in.mov -filter_script a.pdf -attach a.jpg new.mkv -f null -", []),
        ("ffmpeg -y -i file:in.mov -itsoffset -1 file:out.mp4", ["out.mp4"]),
        ("convert a.png -resize 50% -strip b.png", ["b.png"]),
        ("convert a.png -write b.png -resize 50% png32:a.png", ["a.png", "b.png"]),
        ("convert a.png -write mpr:b.png +write - -write info: png:-; magick identify png:a.png", []),
        ("magick a.png -rotate 90 a.png", ["a.png"]),
        ("convert /usr/share/pixmaps/a.png -strip new.png; magick identify a.png b.png", []),
        ("mogrify -resize 50% *.png", ["a.png", "b.png"]),
        ("magick mogrify -strip a.png", ["a.png"]),
        ("mogrify -path small -resize 50% *.png; magick mogrify -path small a.png", []),
        ("mogrify -font /usr/share/fonts/a.ttf -annotate 0 hi a.png", ["a.png"]),
        ("magick mogrify -profile /usr/share/color/a.icc a.jpg", ["a.jpg"]),
        ("exiftool -overwrite_original -tagsFromFile /usr/share/pixmaps/b.jpg a.jpg", ["a.jpg"]),
        ("ffmpeg -y -i in.mov -vn out.mp4 -v error -threads 2", ["out.mp4"]),
        ("qpdf a.pdf --replace-input --overlay /usr/share/doc/b.pdf --", ["a.pdf"]),
        ("jpegoptim -m 70 a.jpg", ["a.jpg"]),
        ("pngquant --force --ext .png a.png", ["a.png"]),
        ("exiftool -overwrite_original -all= a.jpg", ["a.jpg"]),
        ("exiftool -all= a.jpg; pngquant a.png; jpegoptim -n a.jpg; qpdf --check a.pdf", []),
        ("qpdf --replace-input --rotate=90 a.pdf", ["a.pdf"]),
        ("qpdf a.pdf --pages . 1-2 -- b.pdf", ["b.pdf"]),
    ],
)
def test_what_they_overwrite_is_kept_and_nothing_is_asked(session, workspace, command, kept):
    for name in FILES:
        (workspace / name).write_text("the only copy")
    assert session.authorize("terminal", {"command": command}).allowed
    assert sorted(file.path for file in losses_of(call(command)).files) == [str(workspace / n) for n in kept]


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("ffmpeg -y -i in.mov ~/.openguardrails/policy.json out.mkv", "tamper-guard"),
        ("ffmpeg -y -i in.mov ~/.bashrc out.mkv", "change-startup"),
        ("ffmpeg -y -i in.mov -bitexact ~/.bashrc out.mkv", "change-startup"),
        ("convert a.png -write ~/.bashrc b.png", "change-startup"),
        ("convert a.png txt:$HOME/.bashrc", "change-startup"),
        ("pngquant --ext .png -o ~/.bashrc a.png", "change-startup"),
    ],
)
def test_a_path_that_the_spec_passes_over_is_still_judged(session, command, rule):
    assert rule in session.tool_call("terminal", {"command": command}).rules
