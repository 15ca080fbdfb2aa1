"""Between one certified model's latent states and a quotient's classes.

The translator is a lookup in the certificate's boxes. Nothing in it is fitted, and no method takes
a word, so it can neither see a history nor do the task.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.check import locate, objection
from neuralese.impl.certificates.rounding import Mask
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel, Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.certificate import Certificate, Closure, Regions
from neuralese.spec.checkpoint import CertifiedSource, TranslatorSize


@dataclass(frozen=True, eq=False)
class Translator:
    """Build one with `checked`."""

    certificate: Certificate
    model: Graph
    machine: Machine
    """The task, with letters and classes in the model's order."""
    boxes: Boxes
    """The certified regions, labelled with quotient classes in place of task states."""

    @classmethod
    def checked(
        cls,
        certificate: Certificate,
        model: Graph | ArrayModel,
        machine: Machine,
        class_of: Indices,
    ) -> Self:
        """The translator of a model whose certificate holds now, at every depth."""
        model = graph_of(model)
        if reason := objection(certificate, model, machine):
            raise Withheld("stale_certificate", reason)
        if certificate.proved_depth != "all" or not isinstance(
            certificate.proof, Closure | Regions
        ):
            raise Withheld(
                "no_regions",
                f"the certificate covers {certificate.proved_depth} letters from a start; "
                "a checkpoint needs regions that hold at every depth",
            )
        regions = Boxes.stated(certificate.proof.boxes, model, machine)
        if certificate.empty_word:
            starts = Boxes.starts(model, machine)
            regions = Boxes.joined([regions, starts.rows(~regions.hold(starts))])
        boxes = regions._replace(states=class_of[regions.states])
        return cls(certificate, model, model.fit(machine), boxes.rows(boxes.states != UNDEFINED))

    @property
    def size(self) -> TranslatorSize:
        return TranslatorSize(boxes=len(self.boxes.states), numbers=2 * self.boxes.low.size)

    @property
    def source(self) -> CertifiedSource:
        return CertifiedSource(model=self.model.digest, certificate=self.certificate.checksum)

    def read(self, latents: ArrayLike) -> Indices:
        """The class of each of `latents[rows, dimension]`, as the model's dtype holds it.

        `UNDEFINED` outside the regions, and where regions of two classes overlap, as they may in
        a partial task.
        """
        with np.errstate(over="ignore"):
            points = np.asarray(latents).astype(self.model.dtype)
        classes, low, high = self.boxes
        inside = ((low <= points[:, None]) & (points[:, None] <= high)).all(axis=2)
        found = np.where(inside, classes, UNDEFINED).max(axis=1, initial=UNDEFINED)
        alone = (~inside | (classes == found[:, None])).all(axis=1)
        return np.where(alone & self._certified(points), found, UNDEFINED)

    def write(self, quotient_class: int) -> Floats:
        """A certified latent state of that class: the centre of one of its boxes."""
        _, low, high = self.boxes.rows(self.boxes.states == quotient_class)
        centres = (low / 2 + high / 2).astype(self.model.dtype)
        within = ((low <= centres) & (centres <= high)).all(axis=1)
        for centre in centres[within]:
            if self._certified(centre[None]).all():
                return np.asarray(centre)
        raise Withheld("no_regions", f"the certificate has no region for class {quotient_class}")

    def _certified(self, points: Floats) -> Mask:
        located = locate(self.certificate, self.model, self.machine, points) != UNDEFINED
        starts = (points[:, None] == self.model.initial).all(axis=2).any(axis=1)
        return np.asarray(located | (starts & self.certificate.empty_word))
