# Builds the site, and publishes it on GitHub Pages.
#
# This workflow is untried: it has been linted with actionlint, but has never run on GitHub.
# Before its first run, choose "GitHub Actions" as the source under Settings, Pages.
name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v7 # npm fetches what runs the lessons in the page
        with:
          node-version: 24
      - name: Install
        run: |
          python -m pip install --upgrade pip
          python -m pip install --editable . --group site
          # One lesson also steps through PyTorch's own graph, where PyTorch is installed.
          python -m pip install torch
      - run: python -m website
      - uses: actions/upload-pages-artifact@v5
        with:
          path: build/site

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
