// Package workdir knows the working directory that Terragrunt makes for a unit: where
// it is, which files it will hold, and the marks by which Terragrunt decides whether to
// download and whether to run init.
//
// It also carries units from package terragrunt, which reads them, to package terraform,
// which walks, locks and places them as it does roots.
package workdir

import (
	"io/fs"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/initargs"
	"github.com/modfetch/modfetch/internal/survey"
)

// SourceKey is the key of a unit's own source, among those of its calls.
const SourceKey = "source"

// A Batch takes the place of the roots in a call of package terraform, whose options hold
// it in a hidden field. The call returns one report for each unit, in order.
type Batch struct {
	// Run is open for the whole call. Verifying needs none.
	Run *modfetch.Run
	// Units is empty if the call is for its roots after all.
	Units []*Unit
	// Survey is set if the call only takes an inventory.
	Survey *survey.Survey
}

// A Unit is what decides the content of one working directory. A stack is given as
// a Unit too, since it has a lock file and a report.
type Unit struct {
	// Dir is the unit's directory, as the report names it. It need not exist, unless
	// the unit is installed.
	Dir string
	// Err says why the unit could not be read. A stack that has one still locks what its
	// other units use, but drops no entry.
	Err error
	// Warnings go into its report.
	Warnings []string

	// IsStack says that there is no working directory, and only Definitions count.
	IsStack bool
	// Definitions are the packages that a stack's units come from.
	Definitions []Definition
	// Generate, if set, is called before anything of a stack is placed.
	Generate Generator
	// Stack, if set, has the lock file. It is in the same batch.
	Stack *Unit
	// Block is the key of the block in that stack which generates the unit.
	Block string
	// StackFile, if set, returns what that stack generates at an absolute path, if it is a file.
	StackFile func(name string) (content []byte, found bool)

	// Source is the address after any source map, or "" if the unit has none. Position
	// is its FILE:LINE, from Dir.
	Source, Position string
	// Version is the constraint on a registry module whose address names no version.
	Version string
	// DownloadDir is absolute.
	DownloadDir string
	// Tool is the program that Terragrunt will run, "terraform" or "tofu", if that is known.
	Tool string
	// Files are those of Dir.
	Files fs.FS
	// Excluded are the patterns of exclude_from_copy.
	Excluded []string
	// Generated may name a path twice. The later one has the contents.
	Generated []File
	// MayLeaveDir says that a hook or a setting may use files outside the working directory.
	MayLeaveDir bool
	// Input returns the text of the TF_VAR_ variable that Terragrunt makes of an input.
	Input func(name string) (text string, found bool, err error)
	// InputFlags returns the -var and -var-file flags that Terragrunt gives init.
	InputFlags func() ([]initargs.Flag, error)

	// ProviderLock is set by the call, to the .terraform.lock.hcl that the tool will find, if any.
	ProviderLock []byte
}

// A Definition is one request of a stack's own, and what became of it.
type Definition struct {
	// Position is the FILE:LINE of the source.
	Position string
	Request  modfetch.Request
	Result   modfetch.Result
}

// A File is one that Terragrunt generates.
type File struct {
	// Path is a clean slash path from the working directory.
	Path string
	// Contents are empty if they are not known.
	Contents string
	// Overwrites says that it takes the place of a file which is there already.
	Overwrites bool
}
