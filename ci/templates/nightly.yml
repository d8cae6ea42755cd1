# Copy this to `.github/workflows/` of a repository of recipes. OWNER/spokeshave is where you get spokeshave from, and
# COMMIT the full id of the commit to use.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  nightly:
    uses: OWNER/spokeshave/.github/workflows/nightly.yml@COMMIT
    permissions:
      contents: write # publishes; the jobs that build get only `read`
      pages: write # asks for the Pages build
      id-token: write # signs the attestation
      attestations: write # stores it
      artifact-metadata: write # and lists it
      actions: write # deletes replaced caches, and reads how far the last night got
    with:
      tool: OWNER/spokeshave
      tool-ref: COMMIT
      # To build each night's upstream, and to keep only the newest wheels:
      # track: true
      # keep: 7
