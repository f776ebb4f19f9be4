package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
)

// commands returns the tree from which parsing, help and completion all follow.
func (a *app) commands() *cobra.Command {
	s := &a.flags
	program := cli.Program(&cobra.Command{
		Use:   "modfetch",
		Short: "modfetch turns module source addresses into directories",
		Long: `
Addresses are those of go-getter, Terraform and OpenTofu: git, Mercurial, HTTP,
S3, GCS, OCI, module registries and local paths. Flags may stand anywhere.
For a command's own flags, run "modfetch COMMAND --help".

Exit codes:
  0  success
  1  a source could not be fetched or placed
  2  the command line, an address or a file is wrong as written
  3  content differs from its lock file or checksum, or is damaged or unsafe
  4  --frozen, and the lock file is out of date
  5  the policy forbids a source`,
		Example: `
modfetch get 'github.com/org/infra//modules/vpc?ref=v1.2.0' vendor/vpc
modfetch sync --frozen
modfetch tf envs/* && terraform -chdir=envs/prod init`,
	}, s.general(),
		cli.Command(&cobra.Command{
			Use: "get SOURCE DEST [SOURCE DEST]...", RunE: withContext(a.get),
			Short: "Fetch sources, without a lock file",
			Long: `
Each DEST gets exactly the files of its SOURCE. It is replaced atomically, and
only if modfetch made it and nobody has edited it. Repeats become links.

In a git address, depth=N clones one branch or tag shallowly. Without depth, ref
may also be a commit id, or a revision such as v1.2.0~1.`,
			Example: `
# A tag, cloned shallowly.
modfetch get 'git::https://example.com/infra.git//vpc?ref=v1.2.0&depth=1' vpc

# A commit and an archive, in one run.
modfetch get 'github.com/org/infra?ref=3f2a9c1' infra gs://bucket/dns.zip dns

# A registry module.
modfetch get terraform-aws-modules/vpc/aws vpc --module-version '~> 5.0'

# One file.
modfetch get --mode file https://example.com/policy.json policy.json`,
		}, s.getFlags(), s.unpacking(), s.livingFlags(), s.placing(), s.fetching()),
		cli.Command(&cobra.Command{
			Use: "sync [DIR]...", RunE: withContext(a.sync),
			Short: "Fetch what DIR/modfetch.hcl lists",
			Long: `
Each source is pinned in DIR/modfetch.lock.hcl, and gives the same files until
--update. DIR defaults to the working directory. A manifest looks like this:

  module "vpc" {
    source = "git::https://example.com/infra.git//modules/vpc?ref=v1.2.0"
    dest   = "vendor/vpc" # default: modules/<name>
  }`,
			Example: `
modfetch sync
modfetch sync --update=vpc,dns                     # move two pins
modfetch sync --frozen                             # in CI
modfetch sync --frozen --offline --mirror /mnt/usb # behind an air gap`,
		}, ownFlags(s.recursiveFlag("manifest")), s.locking(), s.placing(), s.fetching()),
		cli.Command(&cobra.Command{
			Use: "tf [ROOT]...", RunE: withContext(a.tf),
			Short: "Install the modules of Terraform or OpenTofu roots",
			Long: `
Reads the configuration as it is and fills .terraform/modules, so that the
"terraform init" or "tofu init" that follows downloads no module. Each root has
its own modfetch.lock.hcl. ROOT defaults to the working directory.

With --providers it also fills terraform.d/plugins, and init makes no request.
Run init in the root: with -chdir it needs -plugin-dir=terraform.d/plugins.`,
			Example: `
modfetch tf && tofu init
modfetch tf --providers && tofu init
modfetch tf --recursive envs --frozen
modfetch tf --var-file prod.tfvars --var release=v2 --tree`,
		}, s.tfFlags("root"), s.terraformFlags(), s.locking(), s.placing(), s.fetching()),
		a.tgCommand(),
		a.lockCommand(),
		a.listCommand(),
		a.outdatedCommand(),
		a.sbomCommand(),
		cli.Command(&cobra.Command{
			Use: "verify [DIR]...", RunE: withContext(a.verify),
			Short: "Compare what is placed with the lock file",
			Long: `
Names each changed, missing or extra file, and exits with 3 if there is one.
DIR holds a manifest, a Terraform root, or a Terragrunt unit or stack. No network
is used.`,
			Example: `
modfetch verify
modfetch verify --recursive envs`,
		}, s.verifyFlags(), s.terraformFlags()),
		a.auditCommand(),
		a.removeCommand(),
		a.mirrorCommands(),
		a.serveCommand(),
		a.cacheCommands(),
		cli.Command(&cobra.Command{
			Use: "completion SHELL", ValidArgs: cli.Shells(), RunE: withContext(a.completion),
			Short: "Print a shell's completion script",
			Long:  "SHELL is bash, zsh, fish or powershell.",
			Example: `
eval "$(modfetch completion bash)"
eval "$(modfetch completion zsh)"
modfetch completion fish | source
modfetch completion powershell | Out-String | Invoke-Expression`,
		}),
		cli.Command(&cobra.Command{Use: "version", Short: "Show the version of modfetch", RunE: withContext(a.version)}),
	)
	program.SetHelpCommand(cli.Command(&cobra.Command{Use: "help [COMMAND]...", Short: "Show the help of a command", RunE: withContext(a.help)}))
	program.InitDefaultHelpCmd()
	program.SetHelpFunc(func(command *cobra.Command, _ []string) { a.report.Text = cli.Help(command) })
	program.PersistentPreRun = func(*cobra.Command, []string) {
		if s.client.Insecure {
			a.report.Warn("--insecure: TLS certificates are not checked")
		}
	}
	return program
}

func (a *app) mirrorCommands() *cobra.Command {
	s := &a.flags
	return cli.Group(&cobra.Command{
		Use:   "mirror",
		Short: "Make and check mirrors",
		Long: `
A mirror is plain files, which any directory, web server or bucket can host.
With --mirror, the other commands read it before the origins.`,
	},
		cli.Command(&cobra.Command{
			Use: "seed TO [DIR]...", RunE: withContext(a.mirrorSeed),
			Short: "Copy all that the lock files pin into a mirror",
			Long: `
TO is a directory, or a prefix of a GCS or S3 bucket. Only what is missing or
damaged is written. Each DIR holds the lock file of a manifest, a root, a unit
or a stack, and defaults to the working directory.`,
			Example: `
modfetch mirror seed /mnt/usb
modfetch mirror seed /mnt/usb --providers --platform linux_amd64
modfetch mirror seed gs://bucket/modules --recursive envs`,
		}, s.lockedFlags(), s.mirroring(), s.terraformFlags(), s.fetching()),
		cli.Command(&cobra.Command{
			Use: "verify MIRROR [DIR]...", RunE: withContext(a.mirrorVerify),
			Short: "Find what is damaged or missing in a mirror",
			Long: `
Reads every archive that the index names, or that a DIR's lock file pins, and
exits with 3 if one is bad. Seeding again repairs it.`,
			Example: `
modfetch mirror verify /mnt/usb
modfetch mirror verify https://mirror.example.com/modules envs/*`,
		}, s.lockedFlags(), s.mirroring(), s.verifyingMirror()),
	)
}

func (a *app) cacheCommands() *cobra.Command {
	s := &a.flags
	return cli.Group(&cobra.Command{
		Use:   "cache",
		Short: "Look after the cache",
		Long:  "The cache may be deleted at any time, or archived and restored elsewhere.",
	},
		cli.Command(&cobra.Command{Use: "dir", Short: "Print where the cache is", RunE: withContext(a.cacheDir), Example: `du -sh "$(modfetch cache dir)"`}),
		cli.Command(&cobra.Command{Use: "list", Short: "List each item's source, size and last use", RunE: withContext(a.cacheList), Example: "modfetch cache list --json"}),
		cli.Command(&cobra.Command{
			Use: "key [DIR]...", RunE: withContext(a.cacheKey),
			Short:   "Print a key for a CI cache, from the lock files",
			Long:    "The key changes only when what the lock files pin does.",
			Example: `echo "key=$(modfetch cache key --recursive)" >> "$GITHUB_OUTPUT"`,
		}, s.lockedFlags()),
		cli.Command(&cobra.Command{
			Use: "verify", RunE: withContext(a.cacheVerify),
			Short:   "Check every snapshot and provider, and remove damaged ones",
			Long:    "Exits with 3 if it found damage. What it removes is fetched again when needed.",
			Example: "modfetch cache verify",
		}),
		cli.Command(&cobra.Command{
			Use: "prune [DIR]...", RunE: withContext(a.cachePrune),
			Short: "Remove items by age, by size or by lock files",
			Long: `
Give at least one of --older-than, --max-size and --keep-locked. Each DIR holds
a lock file for --keep-locked, and defaults to the working directory. Pruning is
safe while other runs use the cache.`,
			Example: `
modfetch cache prune --older-than 30d
modfetch cache prune --max-size 2GB --dry-run
modfetch cache prune --keep-locked envs/*`,
		}, s.pruneFlags()),
	)
}

// withContext gives a handler the form that cobra calls.
func withContext(handler func(ctx context.Context, operands []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, operands []string) error { return handler(command.Context(), operands) }
}

func (a *app) help(_ context.Context, words []string) error {
	command, _, err := cli.Find(a.program, words)
	if err != nil {
		return err
	}
	return command.Help()
}

func (a *app) completion(_ context.Context, shell []string) error {
	script, err := cli.Script(shell[0])
	a.report.Text = string(script)
	return err
}
