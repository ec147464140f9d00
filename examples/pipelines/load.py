"""Counts some rows for the day in the first argument. Put your own job here."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
print(f"{sys.argv[1]}: {spark.range(1000).count()} rows")
