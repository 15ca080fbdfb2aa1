"""A perceptron that answers two queries about a binary word from its counts of 0 and 1.

It stands for any program, in any language, that writes one row for each prediction.
"""

import csv
import random
import sys
from pathlib import Path

QUERIES = {
    "more_ones": lambda word: word.count("1") > word.count("0"),
    "twice_as_many": lambda word: word.count("1") > 2 * word.count("0"),
}


def features(word):
    return word.count("0"), word.count("1"), 1


def predict(weights, word):
    return sum(w * x for w, x in zip(weights, features(word), strict=True)) > 0


def fit(seed, answer):
    rng, weights = random.Random(seed), [0, 0, 0]
    for _ in range(5000):
        word = "".join(rng.choices("01", k=rng.randint(1, 8)))
        error = answer(word) - predict(weights, word)
        weights = [w + error * x for w, x in zip(weights, features(word), strict=True)]
    return weights


words = Path("bank.txt").read_text(encoding="utf-8").split()
table = csv.writer(sys.stdout)
table.writerow(["seed", "mode", "split", "query_type", "item", "correct"])
for seed in (1, 2, 3):
    for query, answer in QUERIES.items():
        weights = fit(seed, answer)
        for item, word in enumerate(words):
            split = "iid" if len(word) <= 8 else "ood"
            for mode, seen in (("full", word), ("shuffled", words[item - 1])):
                correct = predict(weights, seen) == answer(word)
                table.writerow([seed, mode, split, query, item, correct])
