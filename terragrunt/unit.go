package terragrunt

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/initargs"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terraform"
	"github.com/modfetch/modfetch/terragrunt/internal/config"
)

// readUnit completes u from the configuration in its directory, which the reader may have mounted.
func (j *job) readUnit(u *workdir.Unit) error {
	dir, err := disk.Abs(u.Dir)
	if err != nil {
		return err
	}
	file, _ := j.reader.UnitIn(dir) // Reading it says that it is missing.
	unit, err := j.reader.Unit(file)
	if err != nil {
		return err
	}
	sourceAt, err := disk.Abs(unit.SourceAt)
	if err != nil {
		return err
	}
	u.Position = workdir.Location{UnitDir: dir}.FromUnit(sourceAt)
	u.Source, u.Version, u.DownloadDir = unit.Source, unit.Version, unit.DownloadDir
	u.Input, u.InputFlags, u.Tool = unit.Variable, unit.VariableFlags, string(toolOf(unit))
	if u.Stack != nil {
		u.InputFlags = func() ([]initargs.Flag, error) { return flagsForCopies(unit) }
	}
	if u.Files, err = j.filesIn(dir); err != nil {
		return err
	}
	if u.Excluded, err = unit.Excluded(); err != nil {
		return err
	}
	u.MayLeaveDir = unit.MayLeaveWorkingDir()
	return addGenerated(u, unit)
}

// flagsForCopies names the unit's own files of variables by their copies in the working
// directory, since those of a generated unit may not be on the disk yet.
func flagsForCopies(unit *config.Unit) ([]initargs.Flag, error) {
	flags, err := unit.VariableFlags()
	for i, flag := range flags {
		if inside, err := filepath.Rel(unit.Dir, flag.Value); flag.Name == "var-file" && err == nil && filepath.IsLocal(inside) {
			flags[i].Value = inside
		}
	}
	return flags, err
}

func (j *job) filesIn(dir string) (fs.FS, error) {
	if at := j.reader.Locate(dir); at.Package != nil {
		return fs.Sub(at.Package, at.Path)
	}
	return os.DirFS(dir), nil
}

// toolOf returns "" unless the unit names one of the two tools. A wrapper may run either.
func toolOf(unit *config.Unit) terraform.Tool {
	program, _ := unit.Binary() // If it cannot be evaluated, the tool is found out as if none were named.
	for _, tool := range []terraform.Tool{terraform.Terraform, terraform.OpenTofu} {
		if strings.HasPrefix(filepath.Base(program), string(tool)) {
			return tool
		}
	}
	return ""
}

// addGenerated gives contents only to the files that init reads.
func addGenerated(u *workdir.Unit, unit *config.Unit) error {
	for _, name := range unit.Overwritten() {
		u.Generated = append(u.Generated, workdir.File{Path: path.Clean(filepath.ToSlash(name)), Overwrites: true})
	}
	generated, err := unit.Generated()
	for _, file := range generated {
		u.Generated = append(u.Generated, workdir.File{
			Path: path.Clean(filepath.ToSlash(file.Path)), Contents: file.Contents, Overwrites: file.IfExists == "overwrite",
		})
		if file.Hidden != nil {
			u.Warnings = append(u.Warnings, fmt.Sprintf("%s: modules that the generated %s calls, if any, are neither locked nor installed: %v", file.At, file.Path, file.Hidden))
		}
	}
	return err
}
