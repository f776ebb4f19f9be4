package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/output"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/discover"
	"github.com/modfetch/modfetch/internal/pick"
	"github.com/modfetch/modfetch/terraform"
)

// settings are the values of all flags. Most go straight into the options of the
// library, where a zero means the default.
type settings struct {
	client    modfetch.Options
	prune     modfetch.PruneOptions
	terraform terraform.Options
	unpack    getter.Unpack
	style     output.Style
	living    livingSettings
	serve     serveSettings

	help, version bool
	logLevel      string
	timeout       time.Duration
	mirrors       []string
	policies      []string

	// request is what each request of get starts from.
	request   modfetch.Request
	mode      string
	fallbacks []string

	update    bool
	only      []string // the modules to update; empty means all
	why       []string
	dryRun    bool
	recursive bool
	search    discover.Search

	tree       bool
	keepLocked bool
	git        bool
	platforms  []string
}

// withEnv lets MODFETCH_NAME stand for each flag --name.
func withEnv(flags ...cli.Flag) []cli.Flag {
	for i := range flags {
		flags[i].Env = "MODFETCH_" + strings.ToUpper(strings.ReplaceAll(flags[i].Name, "-", "_"))
	}
	return flags
}

func (s *settings) general() cli.Section {
	return cli.Section{Title: "Flags of every command", Flags: append(withEnv(
		cli.Flag{Name: "cache-dir", Usage: "Where the cache is (default: modfetch under the user's cache directory)", Value: cli.Text(&s.client.CacheDir, "DIR", checkPath)},
		cli.Flag{Name: "timeout", Usage: "Give up if the whole run takes longer (default: never)", Value: cli.Duration(&s.timeout)},
		cli.Flag{Name: "quiet", Short: "q", Usage: "Print only errors, warnings and what was asked for", Value: cli.Switch(&s.style.Quiet)},
		cli.Flag{Name: "progress", Usage: "Show progress; on unless --progress=false", Value: cli.Switch(&s.style.Progress)},
		cli.Flag{Name: "log-level", Usage: "Log to standard error: trace, debug, info, warn, error or off (default: warn)", Value: cli.Choice(&s.logLevel, "LEVEL", "trace", "debug", "info", "warn", "error", "off")},
	),
		cli.Flag{Name: "json", Usage: "Print the results as one JSON document", Value: cli.Switch(&s.style.JSON)},
		cli.Flag{Name: "help", Short: "h", Usage: "Show help", Value: cli.Switch(&s.help)},
		cli.Flag{Name: "version", Usage: "Show the version of modfetch", Value: cli.Switch(&s.version)},
	)}
}

func (s *settings) placing() cli.Section {
	return cli.Section{Title: "Placing", Flags: append(withEnv(
		cli.Flag{Name: "link", Usage: "auto links repeats to one copy in the workspace; store links into the cache; copy never links (default: auto)", Value: cli.Choice(&s.client.Link, "auto|store|copy", "auto", "store", "copy")},
		cli.Flag{Name: "keep-git", Usage: "Leave a real clone, with .git, of each whole repository", Value: cli.Switch(&s.client.KeepGit)},
	),
		cli.Flag{Name: "force", Usage: "Replace a destination that modfetch did not make, or that was edited", Value: cli.Switch(&s.client.Force)},
	)}
}

func (s *settings) fetching() cli.Section {
	return cli.Section{Title: "Fetching", Flags: append(withEnv(
		cli.Flag{Name: "offline", Usage: "Contact no origin; use only the cache and mirrors", Value: cli.Switch(&s.client.Offline)},
		cli.Flag{Name: "mirror", Usage: "Ask this directory, URL or bucket before the origin; may be repeated", Value: cli.List(&s.mirrors, "MIRROR")},
		cli.Flag{Name: "policy", Usage: "Obey this policy, besides each modfetch.policy.hcl in or above the directory; may be repeated", Value: cli.List(&s.policies, "FILE", checkPath)},
		cli.Flag{Name: "cache-max-size", Usage: "End by removing the least recently used until the cache is no larger (default: no limit)", Value: cli.Size(&s.client.CacheMaxSize)},
		cli.Flag{Name: "jobs", Short: "j", Usage: "How many remotes to work on at once (default: 8)", Value: cli.Count(&s.client.Jobs)},
		cli.Flag{Name: "attempts", Usage: "How often to try after a transient failure (default: 4, and more while a host throttles)", Value: cli.Count(&s.client.Attempts)},
		cli.Flag{Name: "max-window", Usage: fmt.Sprintf("The largest window that an xz or zstd file may need in memory (default: %s)", humanize.IBytes(getter.DefaultMaxWindow)), Value: cli.Size(&s.client.Limits.MaxWindow)},
		cli.Flag{Name: "skip-escaping-links", Usage: "Leave out links that lead out of their package, instead of failing", Value: cli.Switch(&s.client.SkipEscapingLinks)},
	), s.transferring().Flags...)}
}

// transferring is the part of fetching that also applies to reading a mirror.
func (s *settings) transferring() cli.Section {
	return cli.Section{Title: "Fetching", Flags: withEnv(
		cli.Flag{Name: "max-size", Usage: fmt.Sprintf("The most that one package may unpack to (default: %s)", humanize.IBytes(getter.DefaultMaxSize)), Value: cli.Size(&s.client.Limits.MaxSize)},
		cli.Flag{Name: "max-entries", Usage: fmt.Sprintf("The most files, links and directories in one package (default: %d)", getter.DefaultMaxEntries), Value: cli.Count(&s.client.Limits.MaxEntries)},
		cli.Flag{Name: "retry-timeout", Usage: "How long to keep trying a host that throttles (default: 60s)", Value: cli.Duration(&s.client.RetryTimeout)},
		cli.Flag{Name: "stall-timeout", Usage: fmt.Sprintf("How long a transfer, or a run that is waited for, may make no progress (default: %.0fs)", getter.DefaultStallTimeout.Seconds()), Value: cli.Duration(&s.client.StallTimeout)},
		cli.Flag{Name: "insecure", Usage: "Do not check TLS certificates", Value: cli.Switch(&s.client.Insecure)},
	)}
}

// verifyingMirror is the part of fetching that applies to mirror verify.
func (s *settings) verifyingMirror() cli.Section {
	return cli.Section{Title: "Fetching", Flags: append(withEnv(
		cli.Flag{Name: "jobs", Short: "j", Usage: "How many archives to read at once (default: 4)", Value: cli.Count(&s.client.Jobs)},
		cli.Flag{Name: "attempts", Usage: "How often to try after a transient failure (default: 4, and more while a host throttles)", Value: cli.Count(&s.client.Attempts)},
	), s.transferring().Flags...)}
}

// mirroring chooses what a mirror is to hold besides archives.
func (s *settings) mirroring() cli.Section {
	return cli.Section{Title: "Besides archives", Flags: []cli.Flag{
		{Name: "git", Usage: "Each pinned git commit, with its submodules, for tools that run git themselves", Value: cli.Switch(&s.git)},
		s.providersFlag("The providers that each root's .terraform.lock.hcl names"),
		{Name: "platform", Usage: "A platform of those providers, such as linux_amd64; may be repeated (default: this one)", Value: cli.Value{Placeholder: "OS_ARCH", Store: s.addPlatform}},
	}}
}

func (s *settings) locking() cli.Section {
	return cli.Section{Title: "The lock file", Flags: append(withEnv(
		cli.Flag{Name: "frozen", Usage: "Fail on a missing, stale or unused entry, and write no lock file", Value: cli.Switch(&s.client.Frozen)},
	),
		s.updateFlag(),
	)}
}

func (s *settings) updateFlag() cli.Flag {
	return cli.Flag{Name: "update", Usage: "Resolve all modules again, or those with these names or sources, and print what moved", Value: cli.Value{Placeholder: "PATTERN,...", Implied: everyModule, Store: s.setUpdate}}
}

// everyModule stands for --update without names. No argument can hold it.
const everyModule = "\x00"

func (s *settings) setUpdate(text string) error {
	updatesAll := text == everyModule || s.updatesAll()
	s.update = true
	if updatesAll {
		s.only = nil
		return nil
	}
	return addPatterns(&s.only, text)
}

func addPatterns(to *[]string, text string) error {
	patterns := pick.Split(text)
	if slices.Contains(patterns, "") {
		return errors.New("want names of modules or sources, with commas between them")
	}
	*to = append(*to, patterns...)
	_, err := pick.Parse(patterns...)
	return err
}

func (s *settings) updatesAll() bool { return s.update && len(s.only) == 0 }

func addNames(to *[]string, text string) error {
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		if name == "" || looksLikeAddress(name) {
			return errors.New("want names of modules, with commas between them")
		}
		*to = append(*to, name)
	}
	return nil
}

func ownFlags(flags ...cli.Flag) cli.Section { return cli.Section{Title: "Flags", Flags: flags} }

func (s *settings) getFlags() cli.Section {
	return ownFlags(
		cli.Flag{Name: "module-version", Usage: "The version, or constraint, of a registry module (default: the newest) or of a git repository's tags", Value: cli.Text(&s.request.Version, "VERSION", checkPath)},
		cli.Flag{Name: "tag-prefix", Usage: "What stands before the version in those tags, such as vpc/", Value: cli.Text(&s.request.TagPrefix, "PREFIX", checkPath)},
		cli.Flag{Name: "checksum", Usage: "What the download must hash to: sha256:HEX, or file:URL for a list", Value: cli.Text(&s.request.Checksum, "SUM", checkNotEmpty)},
		cli.Flag{Name: "archive", Usage: "The download's format, such as tar.gz, or false to keep it packed (default: by its name)", Value: cli.Text(&s.request.Archive, "FORMAT", checkPath)},
		cli.Flag{Name: "subdir", Usage: "Take only this directory of the package", Value: cli.Text(&s.request.Subdir, "DIR", checkPath)},
		cli.Flag{Name: "fallback", Usage: "Another address of the same package, for when SOURCE fails; may be repeated", Value: cli.List(&s.fallbacks, "ADDRESS")},
		cli.Flag{Name: "mode", Usage: "Whether SOURCE is one file, which DEST then becomes, or a directory (default: any)", Value: cli.Choice(&s.mode, "any|file|dir", "any", "file", "dir")},
	)
}

func (s *settings) recursiveFlag(what string) cli.Flag {
	return cli.Flag{Name: "recursive", Short: "r", Usage: "Work on every " + what + " under the directories", Value: cli.Switch(&s.recursive), Dependents: []cli.Flag{
		{Name: "exclude-dir", Usage: "With --recursive, leave out these directories and all below them; may be repeated", Value: cli.List(&s.search.Exclude, "GLOB", checkPath, discover.CheckGlob)},
		{Name: "include-dir", Usage: "With --recursive, also take these, which it would pass over; may be repeated", Value: cli.List(&s.search.Include, "GLOB", checkPath, discover.CheckGlob)},
	}}
}

func (s *settings) lockedFlags() cli.Section { return ownFlags(s.recursiveFlag("lock file")) }

func (s *settings) terraformFlags() cli.Section {
	setVar := func(text string) error {
		name, _, hasValue := strings.Cut(text, "=")
		if !hasValue || !regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`).MatchString(name) {
			return errors.New("want NAME=VALUE")
		}
		s.terraform.Variables = append(s.terraform.Variables, terraform.Var(text))
		return nil
	}
	setVarFile := func(text string) error {
		s.terraform.Variables = append(s.terraform.Variables, terraform.VarFile(text))
		return checkPath(text)
	}
	return cli.Section{Title: "Reading Terraform roots", Flags: slices.Concat(withEnv(
		cli.Flag{Name: "tool", Usage: "The tool that the roots are for: terraform or tofu (default: auto, which finds out for each root)", Value: cli.Choice(&s.terraform.Tool, "TOOL", "auto", "terraform", "tofu")},
	), []cli.Flag{
		{Name: "var", Usage: "Set a variable that a source or version uses; may be repeated", Value: cli.Value{Placeholder: "NAME=VALUE", Store: setVar}},
		{Name: "var-file", Usage: "Read variables from a file; may be repeated", Value: cli.Value{Placeholder: "FILE", Store: setVarFile}},
		{Name: "test-directory", Usage: "Where each root's test files are (default: tests)", Value: cli.Text(&s.terraform.TestDir, "DIR", checkPath)},
	})}
}

func (s *settings) providersFlag(usage string) cli.Flag {
	return withEnv(cli.Flag{Name: "providers", Usage: usage, Value: cli.Switch(&s.terraform.Providers)})[0]
}

func (s *settings) verifyFlags() cli.Section {
	return ownFlags(s.recursiveFlag("lock file"), s.providersFlag("Demand each root's providers, even where none was installed"))
}

func (s *settings) tfFlags(what string) cli.Section {
	return ownFlags(
		s.recursiveFlag(what),
		s.providersFlag("Also install the providers that .terraform.lock.hcl names"),
		cli.Flag{Name: "private", Usage: "Give these calls a writable copy of their own; may be repeated", Value: cli.Value{Placeholder: "NAME,...", Store: func(text string) error { return addNames(&s.terraform.Private, text) }}},
		cli.Flag{Name: "tree", Usage: "Print the calls with their versions and pins", Value: cli.Switch(&s.tree)},
	)
}

func (s *settings) pruneFlags() cli.Section {
	return ownFlags(
		cli.Flag{Name: "older-than", Usage: "Remove what has not been used for this long, such as 30d", Value: cli.Duration(&s.prune.OlderThan)},
		// MODFETCH_MAX_SIZE is the limit on a package, and must not apply here.
		cli.Flag{Name: "max-size", Env: "MODFETCH_CACHE_MAX_SIZE", Usage: "Remove the least recently used until the cache is no larger", Value: cli.Size(&s.prune.MaxSize)},
		cli.Flag{Name: "keep-locked", Usage: "Remove all but what the lock files of the directories pin", Value: cli.Switch(&s.keepLocked)},
		s.recursiveFlag("lock file"),
		cli.Flag{Name: "dry-run", Short: "n", Usage: "List what would be removed, and remove nothing", Value: cli.Switch(&s.prune.DryRun)},
	)
}

// checkPath refuses an address where a path belongs. It is there by mistake, and
// may hold a secret that would end up in a message or in a file's name.
func checkPath(text string) error {
	if looksLikeAddress(text) {
		return errors.New("a source address does not belong here")
	}
	return checkNotEmpty(text)
}

// checkNotEmpty catches a shell variable that was not set.
func checkNotEmpty(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	return nil
}

func looksLikeAddress(text string) bool { return addressPattern().MatchString(text) }

// addressPattern matches a scheme or forced getter (but no drive letter), a login,
// or a query.
var addressPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\w{2,}::|\w{2,}://|^[^/\\]+(:[^/\\]*@|@[^/\\]+:)|\?\w+=`)
})
