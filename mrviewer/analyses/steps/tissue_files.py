"""The files that say what a tissue model is: a list of tissues, a table of priors, and `model.json`."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Plan
from mrviewer.algorithms.tissue.tissues import AIR, BRAIN, GM, HEAD, WM, Tissues
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.table import Document, Table, folded

MOST_TISSUES = 10
_STANDARD = {
    folded(spelling): name
    for name, key, others in zip(
        HEAD.names,
        HEAD.keys,
        (
            "cerebrospinal fluid,cranial fluid",
            "grey,gray,gray matter",
            "white",
            "air,bone",
            "",
            "fatty tissue",
        ),
        strict=True,
    )
    for spelling in (name, key, *filter(None, others.split(",")))
}
_OTHER_OUTPUTS = re.compile(r"total|outlier|unexplained|labels|outline|overlap|shading_\d+")
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0", ""}
_NOTES = {"note", "notes", "comment", "comments", "remark", "remarks", "description"}
_RARE = 0.004


def tissue_name(text: str) -> str:
    """One of the paper's tissues under its usual name, or any other as it was typed."""
    return _STANDARD.get(folded(text), text.strip())


def listed_tissues(names: Sequence[str], origin: str, mixes: dict[str, list[str]] | None = None) -> Tissues:
    """The named tissues, with the paper's first. `mixes` gives a tissue's partners, if not the usual."""
    if not 2 <= len(names) <= MOST_TISSUES:
        raise InputError(f"{origin}: a model needs 2 to {MOST_TISSUES} tissues, and this has {len(names)}.")
    known = [HEAD.names.index(name) for name in HEAD.names if name in names]
    own = [name for name in names if name not in HEAD.names]
    for name in names:
        if [*map(folded, names)].count(folded(name)) > 1:
            raise InputError(f"{origin}: {name} is listed twice.")
    keys = [HEAD.keys[tissue] for tissue in known]
    for name in own:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        key = "_".join(re.findall("[a-z0-9]+", plain))[:40]
        keys.append(f"tissue_{len(keys) + 1}" if not key or key in keys else key)
        if _OTHER_OUTPUTS.fullmatch(key):
            raise InputError(
                f"{origin}: {name} is the name of another output. Rename that tissue, or remove it."
            )
    names = (*(HEAD.names[tissue] for tissue in known), *own)
    typical = np.ones((len(names), len(names)))
    if names[:AIR] == BRAIN.names:
        # An added tissue is rare, and lies within the brain's substance.
        typical = np.diag(np.full(len(names), _RARE * BRAIN.typical.sum()))
        typical[len(known) :, [GM, WM]] = typical[[GM, WM], len(known) :] = typical[0, 0] / 2
    typical[: len(known), : len(known)] = HEAD.typical[np.ix_(known, known)] * (
        1 if names[:AIR] == BRAIN.names else 1 / HEAD.typical.mean()
    )
    wanted, spoken = np.eye(len(names), dtype=bool), [names.index(name) for name in mixes or {}]
    for name, partners in (mixes or {}).items():
        for partner in partners:
            at = names.index(name), _position(partner, names, origin)
            wanted[at] = wanted[at[::-1]] = True
    chosen = np.where(wanted, np.where(typical > 0, typical, typical[typical > 0].min()), 0)
    typical[spoken], typical[:, spoken] = chosen[spoken], chosen[:, spoken]
    return Tissues(tuple(keys), names, typical)


def _position(text: str, names: Sequence[str], origin: str) -> int:
    spellings = [folded(name) for name in names]
    if folded(tissue_name(text)) not in spellings:
        raise InputError(f"{origin}: {text} is not one of the tissues, which are {', '.join(names)}.")
    return spellings.index(folded(tissue_name(text)))


def _tissue_column(table: Table) -> str:
    return next((name for name in ("tissue", "name") if table.find(name) is not None), table.columns[0])


def read_plan(given: str | Table | Document, contrasts: Sequence[str], added: Sequence[str]) -> Plan:
    """The plan for a choice of tissues, with any `added` that it lacks."""
    if isinstance(given, Document):
        tissues, model = read_model(given)
        if model.means.shape[1] != len(contrasts):
            raise InputError(
                f"{given.origin}: the model is of {model.means.shape[1]} contrast(s), and {len(contrasts)}"
                " were given. For its priors alone, give it as the priors."
            )
        if added:
            raise InputError(f"{given.origin}: a saved model is used as it is, so it cannot be seeded.")
        return Plan(tissues, saved=model)
    if isinstance(given, str):
        return Plan(listed_tissues(_joined((HEAD if given == "head" else BRAIN).names, added), "The seeds"))
    return _read_list(given, contrasts, added)


def _joined(names: Sequence[str], added: Sequence[str]) -> list[str]:
    taken = set(map(folded, names))
    return [*names, *{folded(name): name for name in added if folded(name) not in taken}.values()]


def _read_list(table: Table, contrasts: Sequence[str], added: Sequence[str]) -> Plan:
    column = _tissue_column(table)
    names = [tissue_name(text) for text in table.texts(column)]

    def optional(heading: str) -> list[str]:
        return [""] * len(names) if table.find(heading) is None else table.texts(heading, required=False)

    mixes = {
        name: [part.strip() for part in re.split(r"[;,+|]", text) if folded(part) not in ("", "none")]
        for name, text in zip(names, optional("mixes with"), strict=True)
        if text
    }
    tissues = listed_tissues(_joined(names, added), table.origin, mixes)
    means = _read_means(table, contrasts, {folded(column), "mixeswith", "hold", *_NOTES})
    guesses, held = {}, set()
    for row, (name, mean, hold) in enumerate(zip(names, means, optional("hold"), strict=True)):
        if hold.casefold() not in _YES | _NO:
            raise InputError(f"{table.place(row)}: hold is '{hold}', which is neither yes nor no.")
        if not np.isnan(mean).all():
            guesses[tissues.names.index(name)] = mean
        if hold.casefold() in _YES and not np.isnan(mean).all():
            held.add(tissues.names.index(name))
        is_placed = name in HEAD.names or folded(name) in map(folded, added) or not np.isnan(mean).any()
        if not is_placed and (tissues.names[:AIR] != BRAIN.names or not np.isnan(mean).all()):
            raise InputError(f"{table.place(row)}: {name} needs a mean in every contrast, or a seed ROI.")
    return Plan(tissues, guesses, frozenset(held))


def _read_means(table: Table, contrasts: Sequence[str], others: set[str]) -> Array:
    """(rows, C), from the columns named as the scans are, or `mean 1`, `mean 2`… in their order."""
    means = np.full((len(table.rows), len(contrasts)), np.nan)
    headings = {folded(name): at for at, name in enumerate(contrasts)}
    headings |= {f"mean{at + 1}": at for at in range(len(contrasts))} | {"mean": 0}
    for heading in table.columns:
        if folded(heading) in headings:
            means[:, headings[folded(heading)]] = table.numbers(heading, required=False)
        elif folded(heading) not in others and any(table.texts(heading, required=False)):
            raise InputError(
                f"{table.origin}: the column {heading} is not 'mixes with', 'hold', 'notes' or one of the"
                f" scans ({', '.join(contrasts)}). Means may also be headed 'mean 1', 'mean 2' and so on."
            )
    return means


def with_held_mean(
    given: str | Table | Document, contrasts: Sequence[str], model: Mixture, tissue: str, mean: Array
) -> Table:
    """A list of the model's tissues that holds one at `mean`, and keeps the means in the `given` choice."""
    plan = read_plan(given, contrasts, ())
    guesses = {plan.tissues.names[at]: (guess, at in plan.held) for at, guess in plan.guesses.items()}
    if plan.saved is not None or not model.has_brain:
        held = plan.saved is not None
        guesses = {name: (own, held) for name, own in zip(model.names, model.means, strict=True)} | guesses
    guesses[tissue] = mean, True
    rows = []
    for name, priors in zip(model.names, model.priors, strict=True):
        partners = [
            other for other, prior in zip(model.names, priors, strict=True) if prior and other != name
        ]
        guess, held = guesses.get(name, (np.full(len(mean), np.nan), False))
        means = ["" if np.isnan(value) else value for value in guess.tolist()]
        rows.append((name, "; ".join(partners) or "none", *means, "yes" if held else ""))
    headings = ("tissue", "mixes with", *(f"mean {at + 1}" for at in range(len(mean))), "hold")
    return Table(headings, tuple(rows), name="Dragged means")


def priors_table(model: Mixture) -> Table:
    names, rows = model.names, np.where(model.priors < 1e-15, 0, model.priors).tolist()
    return Table(("tissue", *names), tuple((name, *row) for name, row in zip(names, rows, strict=True)))


def read_priors(given: Table | Document, model: Mixture) -> Array:
    """A symmetric table (K, K) for the model's tissues, of counts or shares. It may list others too."""
    if isinstance(given, Document):
        given = replace(priors_table(read_model(given)[1]), name=given.name, source=given.source)
    column, names = _tissue_column(given), model.names
    across = [heading for heading in given.columns if heading != column]
    down = given.texts(column)
    places = []
    for texts, side in ((down, "row"), (across, "column")):
        spellings = [folded(tissue_name(text)) for text in texts]
        for name in names:
            if (count := spellings.count(folded(name))) != 1:
                raise InputError(f"{given.origin}: the priors need one {side} for {name}, and have {count}.")
        places.append([spellings.index(folded(name)) for name in names])
    table = np.array([given.numbers(across[at], required=False)[places[0]] for at in places[1]]).T
    table = np.where(np.isnan(table), table.T, table)
    for faulty, fault in (
        (~np.isfinite(table), "has no value"),
        (table < 0, "is negative"),
        (~np.isclose(table, table.T, 0.01, 0), "differs between its two cells, which must be equal"),
        ((table > 0) & (model.priors == 0), "must be 0, because this model forbids that pair"),
    ):
        for i, j in np.argwhere(faulty):
            raise InputError(f"{given.place(places[0][i])}: the prior of {names[i]} with {names[j]} {fault}.")
    if not table.any():
        raise InputError(f"{given.origin}: every prior is 0.")
    table = table / table.max()
    return (table + table.T) / 2


def model_text(model: Mixture, tissues: Tissues, contrasts: Sequence[str]) -> str:
    described = {
        "tissues": tissues.keys,
        "names": model.names,
        "contrasts": contrasts,
        "means": model.means.tolist(),
        "covariances": model.covariances.tolist(),
        "priors": model.priors.tolist(),
        "outlier_prior": model.outlier_prior,
        "outlier_box": model.outlier_box.tolist(),
    }
    return json.dumps(described, indent=2) + "\n"


def read_model(document: Document) -> tuple[Tissues, Mixture]:
    """The inverse of `model_text`."""
    refusal = f"{document.origin}: this is not a tissue model as segment saves it"
    try:
        saved = json.loads(document.text)
        names = [tissue_name(name) for name in saved["names"]]
        means, covariances, priors, outliers, box = parts = [
            np.array(saved[key], dtype=float)
            for key in ("means", "covariances", "priors", "outlier_prior", "outlier_box")
        ]
    except KeyError as error:
        raise InputError(f"{refusal}: it has no {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{refusal}.") from None
    tissues, k, c = listed_tissues(names, document.origin), len(names), box.size
    if not c or [part.shape for part in parts] != [(k, c), (k, c, c), (k, k), (), (c,)]:
        raise InputError(f"{refusal}: the sizes of its tables disagree.")
    if not all(np.isfinite(part).all() for part in parts) or (box <= 0).any() or not 0 <= outliers < 1:
        raise InputError(f"{refusal}: a number is missing or out of range.")
    if (priors < 0).any() or not priors.any():
        raise InputError(f"{refusal}: its priors are negative, or all 0.")
    covariances = (covariances + covariances.swapaxes(1, 2)) / 2
    if (np.linalg.eigvalsh(covariances / np.outer(box, box)) <= 1e-12).any():
        raise InputError(f"{refusal}: a covariance is not positive definite.")
    order = [names.index(name) for name in tissues.names]
    priors = (priors + priors.T)[np.ix_(order, order)] + 1e-9 * priors.max() * np.eye(k)
    model = Mixture(tissues.names, means[order], covariances[order], priors, float(outliers), box)
    return replace(tissues, typical=priors), model.with_priors(priors)
