"""The audio of a user's wav.scp, whose piped entries are run once and kept as files."""

import subprocess
import tempfile
from pathlib import Path

from frametk.audio import AudioFile, as_int16, wav_writer, with_audio
from frametk.data.corpus import Reading
from frametk.errors import UserError
from frametk.formats.kaldi import Command, read_audio_sources, read_wav_scp
from frametk.progress import parallel_map


def _copy(audio: AudioFile, target: Path) -> None:
    with wav_writer(target, audio.sample_rate, audio.channels) as write:
        for block in audio.blocks():
            write(as_int16(block))


def _run(command: Command, target: Path) -> str | None:
    """Returns what went wrong, if anything."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent) as output:
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command.text],
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
        )
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return f"the command failed with status {done.returncode} ({reason}). Try it in {command.folder}."
        try:  # written anew, since a header that went through a pipe seldom has the right length
            with_audio(Path(output.name), lambda audio: _copy(audio, target))
        except UserError:
            return "the command's output is not audio. Make it write WAV to standard output."
    return None


def read_listed_sources(wav_scp: Path, reading: Reading) -> dict[str, Path]:
    """Each recording's file. Where a command gives none, that is among the findings."""
    audio, commands = {}, {}
    for name, source in read_audio_sources(wav_scp, reading.encoding).items():
        if isinstance(source, Command):
            audio[name] = reading.copy_path(source.folder, source.text)
            if name not in reading.exclude:
                commands[audio[name]] = name, source
        else:
            audio[name] = source
    if commands and not reading.allow_commands:
        reading.findings.unusable.update(commands)
        with reading.findings.collecting():
            read_wav_scp(wav_scp, reading.encoding)  # which refuses commands, and says how to allow them
    elif commands:
        failures = parallel_map(
            lambda target: _run(commands[target][1], target), list(commands), reading.jobs, "Running commands"
        )
        for (target, (name, command)), failure in zip(commands.items(), failures, strict=True):
            if failure:
                reading.findings.problem(f"{command.place}: {failure}", name)
                reading.findings.unusable.add(target)
    return audio
