"""Stage 0: the corpus, unless corpus.dir names a copy."""

import inspect

from frametk.errors import UserError
from frametk.experiment.corpus_script import load_corpus_script
from frametk.experiment.experiment import Job


def run(job: Job) -> None:
    corpus = job.config.corpus
    if corpus.dir:
        return
    script = load_corpus_script(job.recipe, corpus.script)
    if not hasattr(script, "download"):
        raise UserError(f"The '{corpus.script}' corpus cannot be downloaded. Give corpus.dir=<its folder>.")
    try:
        inspect.signature(script.download).bind(job.out, job.recipe, **corpus.options)
    except TypeError as error:
        raise UserError(f"corpus.options does not fit download() in {script.__file__}: {error}.") from error
    script.download(job.out, job.recipe / "downloads", **corpus.options)
