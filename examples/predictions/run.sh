#!/bin/sh
set -e
neuralese freeze counting
neuralese spend counting
python predict.py > predictions.csv
neuralese record counting predictions.csv
neuralese verify
neuralese report --out report.html
