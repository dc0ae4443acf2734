"""Prints the API's OpenAPI description, from which the page's types are generated."""

import json
import sys

from phenolens.server.app import api

if __name__ == "__main__":
    json.dump(api().openapi(), sys.stdout)
