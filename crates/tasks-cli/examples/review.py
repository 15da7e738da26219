"""Reviews the files that it is given, with five agents at a time. Then it runs the tests."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def review(file: str) -> list[str]:
    agent = ["tasks", "agent", "--key", file, "--schema", "review.schema.json"]
    answer = subprocess.check_output([*agent, f"Review {file} for bugs."])
    bugs: list[str] = json.loads(answer)["bugs"]
    return bugs


with ThreadPoolExecutor(5) as pool:
    for file, bugs in zip(sys.argv[1:], pool.map(review, sys.argv[1:]), strict=True):
        print(file, bugs)
subprocess.check_call(["tasks", "step", "--key", "tests", "--", "make", "test"])
