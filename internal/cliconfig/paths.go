package cliconfig

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/environ"
)

// A Tool is the program whose configuration is read. Any other value than the
// constants stands for both programs.
type Tool string

// The tools.
const (
	Terraform Tool = "terraform"
	OpenTofu  Tool = "tofu"
)

// userPaths holds the places where the tools look. A place that cannot be known,
// for lack of a home directory or a variable, is "".
type userPaths struct {
	terraformRC, tofuRC, configDir string
	// Only OpenTofu knows these.
	xdgRC, xdgConfigDir, xdgDataDir string
}

func findUserPaths(vars environ.Vars) userPaths {
	if runtime.GOOS == "windows" {
		appData := vars.Get("APPDATA")
		return userPaths{
			terraformRC: under(appData, "terraform.rc"),
			tofuRC:      under(appData, "tofu.rc"),
			configDir:   under(appData, "terraform.d"),
		}
	}
	home := homeDir(vars)
	xdgConfigDir := under(vars.Get("XDG_CONFIG_HOME"), "opentofu")
	return userPaths{
		terraformRC:  under(home, ".terraformrc"),
		tofuRC:       under(home, ".tofurc"),
		configDir:    under(home, ".terraform.d"),
		xdgRC:        under(xdgConfigDir, "tofurc"),
		xdgConfigDir: xdgConfigDir,
		xdgDataDir:   under(vars.Get("XDG_DATA_HOME"), "opentofu"),
	}
}

// homeDir falls back on the user database, as the tools do. A given environment may stand
// for another user than the process, so it does not.
func homeDir(vars environ.Vars) string {
	if home := vars.Get("HOME"); home != "" || vars != nil {
		return home
	}
	if current, err := user.Current(); err == nil {
		return current.HomeDir
	}
	return ""
}

func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// configFiles lists the files that tool reads, weakest first. Some may not exist.
func (p userPaths) configFiles(tool Tool) []string {
	switch tool {
	case Terraform:
		return append([]string{p.terraformRC}, filesIn(p.configDir)...)
	case OpenTofu:
		mainFile := firstExisting(p.tofuRC, p.terraformRC, p.xdgRC)
		dir := firstExisting(p.configDir, p.xdgConfigDir)
		return append([]string{mainFile}, filesIn(dir)...)
	}
	return slices.Concat([]string{p.xdgRC}, filesIn(p.xdgConfigDir), []string{p.terraformRC, p.tofuRC}, filesIn(p.configDir))
}

// pluginDirs lists the directories in which tool looks for a credentials helper.
func (p userPaths) pluginDirs(tool Tool) []string {
	dataDirs := []string{p.configDir}
	if tool != Terraform {
		dataDirs = append(dataDirs, p.xdgDataDir)
	}
	var dirs []string
	for _, dataDir := range dataDirs {
		if plugins := under(dataDir, "plugins"); plugins != "" {
			dirs = append(dirs, plugins, filepath.Join(plugins, runtime.GOOS+"_"+runtime.GOARCH))
		}
	}
	return dirs
}

// ImpliedMirrors lists the directories outside the root in which the tool looks for providers,
// if there is no provider_installation block. Some may not exist.
func (c *Config) ImpliedMirrors() []string {
	vars, tool := c.vars, c.tool
	p := findUserPaths(vars)
	dataDirs := []string{p.configDir}
	if tool != Terraform {
		dataDirs = append(dataDirs, p.xdgDataDir)
	}
	switch runtime.GOOS {
	case "windows":
		dataDirs = append(dataDirs, under(vars.Get("APPDATA"), `HashiCorp\Terraform`))
	case "darwin":
		const support = "Library/Application Support/io.terraform"
		dataDirs = append(dataDirs, under(homeDir(vars), support), "/"+support)
	default:
		own := cmp.Or(vars.Get("XDG_DATA_HOME"), under(homeDir(vars), ".local/share"))
		shared := filepath.SplitList(cmp.Or(vars.Get("XDG_DATA_DIRS"), "/usr/local/share:/usr/share"))
		for _, dir := range append([]string{own}, shared...) {
			dataDirs = append(dataDirs, under(dir, "terraform"))
		}
	}
	var dirs []string
	for _, dir := range dataDirs {
		if dir != "" {
			dirs = append(dirs, filepath.Join(dir, "plugins"))
		}
	}
	return dirs
}

func firstExisting(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

func filesIn(dir string) []string {
	var files []string
	entries, _ := os.ReadDir(dir) // Most users have no such directory.
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".tfrc") || strings.HasSuffix(entry.Name(), ".tfrc.json") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}
