name: modfetch
description: Build modfetch from this checkout, put it on the PATH, and run a command of it.

inputs:
  args:
    description: >-
      The command line, such as "outdated --recursive". On one line, spaces separate the
      arguments. On several, each line is one argument. No shell reads it. If it is empty,
      modfetch is only installed.
    default: ""
  working-directory:
    description: Where to run the command.
    default: .
  summary:
    description: Whether to add what the command prints to the job's summary.
    default: "false"

# Inputs reach the script only as variables, so none of their text is ever run.
runs:
  using: composite
  steps:
    - id: program
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/tools/action/run" prepare
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ steps.program.outputs.dir }}
        key: ${{ steps.program.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/tools/action/run" build
    - if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SUMMARY: ${{ inputs.summary }}
      run: bash "$GITHUB_ACTION_PATH/tools/action/run" execute
