"""Check the Coq proofs of N1–N9, and print each theorem with what it assumes.

`nox -s proofs` runs this as a module, with the folder of proofs as its argument. The build is made
in a temporary copy. `coqchk` then checks it again and finds whatever was admitted, used or not.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from neuralese.impl.progress import progress
from neuralese.spec.errors import EvidenceError, NeuraleseError, UnavailableError
from neuralese.spec.proofs import CLAIM_IDS, ClaimId

LIBRARY = "Neuralese"
STANDARD_AXIOMS = {
    "Classical_Prop.classic",
    "ClassicalDedekindReals.sig_forall_dec",
    "ClassicalDedekindReals.sig_not_dec",
    "FunctionalExtensionality.functional_extensionality_dep",
}
"""The excluded middle, and the axioms from which the standard library builds the real numbers."""


class Proved(NamedTuple):
    claim: ClaimId
    statements: str
    """The claim's theorems as Coq prints them, with every premise."""
    axioms: list[str]


def check_proofs(folder: Path, claims: Sequence[ClaimId] = CLAIM_IDS) -> list[Proved]:
    """Raises `EvidenceError` unless every proof is whole and rests on standard axioms alone."""
    theorems = {claim: _theorems(folder / f"{claim}.v") for claim in claims}
    with TemporaryDirectory() as scratch:
        build = Path(scratch)
        names = [Path(shutil.copy(source, build)).name for source in sorted(folder.glob("*.v"))]
        with progress("checking", len(names) + len(claims), "steps") as advance:
            for name in _run(build, "coqdep", "-sort", *names).split():
                _run(build, "coqc", "-w", "-notation-overridden,-ambiguous-paths", name)
                advance(1)
            _recheck(build, [f"{LIBRARY}.{Path(name).stem}" for name in names])
            proved = []
            for claim in claims:
                proved.append(_inspect(build, claim, theorems[claim]))
                advance(1)
    return proved


def _theorems(source: Path) -> list[str]:
    text = source.read_text(encoding="utf-8") if source.exists() else ""
    if names := re.findall(r"^Theorem (\w+)", text, re.MULTILINE):
        return [f"{source.stem}.{name}" for name in names]
    raise EvidenceError(f"{source} states no theorem")


def _recheck(build: Path, modules: Sequence[str]) -> None:
    """Our own names appear in coqchk's summary only as axioms, or as unchecked definitions."""
    chosen = (argument for module in modules for argument in ("-norec", module))
    summary = _run(build, "coqchk", "-silent", "-o", *chosen)
    if assumed := re.findall(rf"\b{LIBRARY}\.\S+", summary):
        raise EvidenceError(f"admitted, or not fully checked: {', '.join(assumed)}")


def _inspect(build: Path, claim: ClaimId, theorems: Sequence[str]) -> Proved:
    whole = f"Definition whole := ({', '.join(f'@{name}' for name in theorems)})."
    script = [
        f"From {LIBRARY} Require {claim}.",
        whole,
        'Redirect "assumed" Print Assumptions whole.',
        *_imports(build / f"{claim}.v"),
        f"Import {claim}.",
        *(f"Check @{name}." for name in theorems),
    ]
    (build / "Inspection.v").write_text("\n".join(script), encoding="utf-8")
    statements = _run(build, "coqc", "-w", "-all", "Inspection.v")
    _, *lines = (build / "assumed.out").read_text(encoding="utf-8").splitlines()
    axioms = sorted(line.split()[0] for line in lines if line[:1].strip())
    if unknown := set(axioms) - STANDARD_AXIOMS:
        raise EvidenceError(f"{claim} assumes {', '.join(sorted(unknown))}")
    return Proved(claim, statements, axioms)


def _imports(source: Path) -> list[str]:
    """The lines that give a file its notation."""
    text = source.read_text(encoding="utf-8")
    return re.findall(r"^(?:From|Local Open Scope) .*", text, re.MULTILINE)


def _run(build: Path, tool: str, *arguments: str) -> str:
    if shutil.which(tool) is None:
        raise UnavailableError(f"{tool} is missing; install coq and libcoq-mathcomp-algebra")
    command = [tool, "-Q", ".", LIBRARY, *arguments]
    ran = subprocess.run(
        command, cwd=build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    if ran.returncode:
        raise EvidenceError(f"{tool} failed:\n{ran.stdout}")
    return ran.stdout


if __name__ == "__main__":
    try:
        for found in check_proofs(Path(sys.argv[1])):
            print(
                f"{found.statements}{found.claim} assumes {', '.join(found.axioms) or 'nothing'}.\n"
            )
    except NeuraleseError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
