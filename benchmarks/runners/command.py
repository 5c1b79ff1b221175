"""One fit of a file's x, y and err, as the command does it and as a script would."""

import io
import json
from contextlib import redirect_stdout


def command(path, formula, model, ranges, seed):
    from credfit.cli.main import main

    words = ["fit", path, formula, "--x=x", "--y=y", "--errors=err", f"--seed={seed}", "--json"]
    words += [f"--prior={name}={low},{high}" for name, (low, high) in ranges.items()]
    with redirect_stdout(io.StringIO()) as printed:
        main(words)
    found = json.loads(printed.getvalue())
    return found["converged"], {name: row["mean"] for name, row in found["parameters"].items()}


def library(path, formula, model, ranges, seed):
    import credfit as cf

    post = cf.fit(model, cf.read(path, x="x", y="y", errors="err"), priors=ranges, seed=seed)
    print(post)
    return post.converged, {name: float(post[name].mean()) for name in post.names}
