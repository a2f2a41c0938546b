#!/bin/sh
set -e
mkdir -p /data/records
sort -u /data/raw/labels.txt /data/raw/more.txt >/data/records/classes.txt
echo run >>/data/records/runs.txt
