package output

import (
	"cmp"

	"github.com/modfetch/modfetch/hint"
)

// hintsOf returns the hints of err, with flags for the settings that they speak of.
func hintsOf(err error) []string {
	var texts []string
	for _, h := range hint.Of(err) {
		texts = append(texts, h.Words(flagOf))
	}
	return texts
}

func flagOf(setting hint.Setting) string {
	flags := map[hint.Setting]string{
		hint.CacheDir:          "--cache-dir",
		hint.Fetch:             "modfetch get",
		hint.FindRoots:         "--recursive",
		hint.Force:             "--force",
		hint.Frozen:            "--frozen",
		hint.Git:               "--git",
		hint.Insecure:          "--insecure",
		hint.Install:           "modfetch tf",
		hint.Keep:              "--keep",
		hint.InstallUnits:      "modfetch tg",
		hint.KeepGit:           "--keep-git",
		hint.MaxEntries:        "--max-entries",
		hint.MaxSize:           "--max-size",
		hint.MaxWindow:         "--max-window",
		hint.Merge:             "--merge",
		hint.Mirrors:           "--mirror",
		hint.ModeDir:           "--mode=dir",
		hint.ModeFile:          "--mode=file",
		hint.Name:              "--name",
		hint.Offline:           "--offline",
		hint.Providers:         "--providers",
		hint.Prune:             "modfetch cache prune --older-than 30d",
		hint.Remove:            "modfetch remove",
		hint.RetryTimeout:      "--retry-timeout",
		hint.Seed:              "modfetch mirror seed",
		hint.SkipEscapingLinks: "--skip-escaping-links",
		hint.Sync:              "modfetch sync",
		hint.TagPrefix:         "the tag prefix (--tag-prefix, or tag_prefix in a manifest)",
		hint.Tool:              "--tool",
		hint.Update:            "--update",
		hint.Var:               "--var",
		hint.VarFile:           "--var-file",

		hint.AllowEscapingLinks: "--allow-escaping-links",
		hint.AllowSetuid:        "--allow-setuid",
		hint.Exclude:            "--exclude",
		hint.Include:            "--include",
		hint.Preserve:           "--preserve",
		hint.StripComponents:    "--strip-components",
	}
	return cmp.Or(flags[setting], string(setting))
}
