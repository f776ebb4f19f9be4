package terraform

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/memo"
	"github.com/modfetch/modfetch/internal/tfconfig"
	"github.com/modfetch/modfetch/lock"
)

// A Tool is the program that a root is for. The two differ in their default
// registry, and only OpenTofu reads .tofu files.
type Tool string

// The tools.
const (
	Terraform Tool = "terraform"
	OpenTofu  Tool = "tofu"
)

// ParseTool checks that text names a tool. The empty text and "auto" give the
// zero Tool, which asks for detection.
func ParseTool(text string) (Tool, error) {
	switch strings.ToLower(text) {
	case "", "auto":
		return "", nil
	case "terraform":
		return Terraform, nil
	case "tofu", "opentofu":
		return OpenTofu, nil
	default:
		return "", getter.Errorf(getter.ErrInvalid, "%q is not a tool: want terraform or tofu", text)
	}
}

func (t Tool) registryHost() (string, error) {
	switch t {
	case Terraform:
		return registry.TerraformHost, nil
	case OpenTofu:
		return registry.OpenTofuHost, nil
	default:
		return "", errWhichTool("their default registries differ")
	}
}

var errUnknownTool = errors.New("nothing tells whether this root is for Terraform or OpenTofu")

func errWhichTool(difference string) error {
	return hint.With(
		getter.Errorf(getter.ErrInvalid, "%w, and %s", errUnknownTool, difference),
		"say which with {} terraform or {} tofu", hint.Tool, hint.Tool)
}

// toolIf returns the tool whose condition is true, or "" if both or neither are.
func toolIf(terraform, tofu bool) Tool {
	switch {
	case terraform == tofu:
		return ""
	case tofu:
		return OpenTofu
	default:
		return Terraform
	}
}

// A detector finds out which tool roots are for, and remembers what they share.
type detector struct {
	onPath, firstOnPath func() Tool
	byVersionFile       memo.Map[string, Tool]
}

func newDetector() *detector {
	installed := sync.OnceValues(func() (terraform, tofu bool) {
		_, noTerraform := exec.LookPath("terraform")
		_, noTofu := exec.LookPath("tofu")
		return noTerraform == nil, noTofu == nil
	})
	return &detector{
		onPath: func() Tool { return toolIf(installed()) },
		firstOnPath: func() Tool {
			terraform, tofu := installed()
			return toolIf(terraform && !tofu, tofu)
		},
	}
}

// detect weighs the evidence, strongest first. It returns "" if there is none.
func (d *detector) detect(dir string, files tfconfig.Listing, locked *lock.File) Tool {
	for _, evidence := range []func() Tool{
		terragruntTool,
		func() Tool { return toolIf(false, files.HasTofuFiles()) },
		func() Tool { return providerLockTool(dir) },
		func() Tool { return d.versionFileTool(dir) },
		// OpenTofu's users may name Terraform's registry, but hardly the reverse.
		func() Tool { return toolIf(false, locksHost(locked, registry.OpenTofuHost)) },
		d.onPath,
		func() Tool { return toolIf(locksHost(locked, registry.TerraformHost), false) },
	} {
		if tool := evidence(); tool != "" {
			return tool
		}
	}
	return ""
}

// forUnit returns the tool that Terragrunt runs unless it is told which: OpenTofu if that
// is installed. Where neither is, the unit's files must tell.
func (d *detector) forUnit(dir string, locked *lock.File) Tool {
	return cmp.Or(d.firstOnPath(), d.detect(dir, tfconfig.Listing{}, locked))
}

// hookToolVariable has the program that Terragrunt tells its hooks it will run.
const hookToolVariable = "TG_CTX_TF_PATH"

func terragruntTool() Tool {
	program := filepath.Base(os.Getenv(hookToolVariable))
	return toolIf(strings.HasPrefix(program, "terraform"), strings.HasPrefix(program, "tofu"))
}

// providerLockTool reads the command in the header of .terraform.lock.hcl. The
// tools keep an existing header, so after a migration the providers tell more.
func providerLockTool(dir string) Tool {
	data, _ := tfconfig.ReadAll(tfconfig.Dir{Root: dir}, ".terraform.lock.hcl") // Without it there is no evidence.
	text := string(data)
	if strings.Contains(text, `"`+registry.OpenTofuHost+"/") {
		return OpenTofu
	}
	return toolIf(strings.Contains(text, `"terraform init"`), strings.Contains(text, `"tofu init"`))
}

// versionFileTool asks the nearest files of version managers, at or above dir.
func (d *detector) versionFileTool(dir string) Tool {
	return d.byVersionFile.Get(dir, func() Tool {
		terraform, tofu := exists(filepath.Join(dir, ".terraform-version")), exists(filepath.Join(dir, ".opentofu-version"))
		versions, _ := tfconfig.ReadAll(tfconfig.Dir{Root: dir}, ".tool-versions") // Without it there is no evidence.
		for line := range strings.Lines(strings.TrimPrefix(string(versions), "\ufeff")) {
			if fields := strings.Fields(line); len(fields) > 0 {
				terraform, tofu = terraform || fields[0] == "terraform", tofu || fields[0] == "opentofu"
			}
		}
		parent := filepath.Dir(dir)
		if !terraform && !tofu && parent != dir {
			return d.versionFileTool(parent)
		}
		return toolIf(terraform, tofu)
	})
}

func locksHost(locked *lock.File, host string) bool {
	return slices.ContainsFunc(locked.Entries(), func(entry lock.Entry) bool {
		return entry.Package && strings.HasPrefix(strings.TrimPrefix(entry.Source, "registry::"), host+"/")
	})
}
