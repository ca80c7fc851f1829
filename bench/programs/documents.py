"""A Python workload. For each line of input it builds, encodes, compresses, parses and searches
that many documents, and answers "done"."""

import json
import re
import sys
import zlib


def process(number: int) -> int:
    document = {
        "id": number,
        "items": [{"name": f"item {i}", "text": "lorem ipsum " * (10 + i * 3)} for i in range(40)],
    }
    packed = zlib.compress(json.dumps(document).encode(), 1)
    items = json.loads(zlib.decompress(packed))["items"]
    return sum(len(re.sub("ipsum", "dolor", item["text"]).upper().split()) for item in items)


for line in sys.stdin:
    for index in range(int(line)):
        process(index)
    print("done", flush=True)
