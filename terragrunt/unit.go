package terragrunt

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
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
	if u.Files, err = j.filesIn(dir); err != nil {
		return err
	}
	rules, err := unit.CopyRules()
	if err != nil {
		return err
	}
	u.Excluded = rules.Exclude
	u.Generated, err = generatedFiles(unit)
	return err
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

// generatedFiles gives contents only to the files that init reads.
func generatedFiles(unit *config.Unit) ([]workdir.File, error) {
	var files []workdir.File
	for _, name := range unit.Overwritten() {
		files = append(files, workdir.File{Path: path.Clean(filepath.ToSlash(name)), Overwrites: true})
	}
	generated, err := unit.Generated()
	for _, file := range generated {
		files = append(files, workdir.File{
			Path: path.Clean(filepath.ToSlash(file.Path)), Contents: file.Contents, Overwrites: file.IfExists == "overwrite",
		})
	}
	return files, err
}
