# Builds the release packages, and runs the end-to-end tests against them on
# each system. See docs/releasing.md.
name: packages

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          args: release --clean ${{ github.ref_type != 'tag' && '--snapshot' || '' }}
      - name: Compile the end-to-end tests for each platform
        env:
          CGO_ENABLED: "0"
          GOFLAGS: -trimpath -tags=disable_grpc_modules
        run: |
          for GOOS in linux darwin windows; do
            for GOARCH in amd64 arm64; do
              export GOOS GOARCH
              go test -c -o "dist/e2e_${GOOS}_${GOARCH}.exe" ./internal/e2e
            done
          done
          cp -r testdata/script dist/script
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          if-no-files-found: error
          path: |
            dist/*.tar.gz
            dist/*.zip
            dist/checksums.txt
            dist/e2e_*
            dist/script

  test:
    needs: build
    name: ${{ matrix.target }}${{ matrix.volume && ', on a volume without a drive letter' || '' }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: linux_amd64, runner: ubuntu-latest }
          - { target: linux_arm64, runner: ubuntu-24.04-arm }
          - { target: darwin_amd64, runner: macos-15-intel }
          - { target: darwin_arm64, runner: macos-latest }
          - { target: windows_amd64, runner: windows-latest }
          - { target: windows_arm64, runner: windows-11-arm }
          - { target: windows_amd64, runner: windows-latest, volume: true }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Mercurial
        run: python -m pip install mercurial
      - name: Let the tests run sshd and mount small disks
        if: runner.os == 'Linux'
        run: |
          sudo apt-get install -y openssh-server
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Check and unpack the package
        shell: pwsh
        run: |
          $archive = Get-Item "modfetch_*_${env:TARGET}.*"
          $sum = (Get-FileHash $archive).Hash.ToLower()
          if ((Get-Content checksums.txt) -notcontains "$sum  $($archive.Name)") { throw 'The checksum is wrong.' }
          New-Item -ItemType Directory package | Out-Null
          if ($IsWindows) {
            Expand-Archive $archive package
          } else {
            tar -xzf $archive -C package
            chmod +x "e2e_${env:TARGET}.exe"
          }

      # Every workspace, cache and home directory of the tests is under the
      # temporary directory, so this moves them all onto the new volume.
      - name: Mount a volume in a folder, with no drive letter
        if: matrix.volume
        shell: pwsh
        run: |
          $mount = (New-Item -ItemType Directory "${env:RUNNER_TEMP}\volume").FullName
          @"
          create vdisk file="${env:RUNNER_TEMP}\volume.vhdx" maximum=4096 type=expandable
          attach vdisk
          create partition primary
          format fs=ntfs quick label=modfetch
          assign mount="$mount"
          "@ | Set-Content diskpart.txt
          diskpart /s diskpart.txt
          if ($LASTEXITCODE) { throw 'diskpart failed.' }
          $volume = Get-Volume -FileSystemLabel modfetch
          if ($volume.DriveLetter) { mountvol "$($volume.DriveLetter):" /D }
          if ((Get-Volume -FileSystemLabel modfetch).DriveLetter) { throw 'The volume has a drive letter.' }
          $temp = (New-Item -ItemType Directory "$mount\tmp").FullName
          "TMP=$temp", "TEMP=$temp" | Add-Content $env:GITHUB_ENV

      - name: Run the end-to-end tests
        shell: pwsh
        run: |
          $binary = (Get-Item package/modfetch*).FullName
          & "./e2e_${env:TARGET}.exe" '-test.v' "-modfetch=$binary" '-scripts=script'
          exit $LASTEXITCODE
