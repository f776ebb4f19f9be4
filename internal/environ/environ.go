// Package environ reads the environment that a program has given to its client, and
// otherwise the process's own.
package environ

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
)

// Vars is a [getter.Env.Environ]. Nil stands for the process's environment.
type Vars []string

// Get returns a variable's value, or "". Of two entries with one name, the later counts.
func (v Vars) Get(name string) string {
	if v == nil {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(v) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// All returns every entry, in a slice that may be changed. It is never nil, which a
// command would take for the process's environment.
func (v Vars) All() []string {
	if v == nil {
		return os.Environ()
	}
	return append([]string{}, v...)
}

// Home is os.UserHomeDir.
func (v Vars) Home() (string, error) {
	if v == nil {
		return os.UserHomeDir()
	}
	name := "HOME"
	if runtime.GOOS == "windows" {
		name = "USERPROFILE"
	}
	if v.Get(name) == "" {
		return "", errors.New(name + " is not set")
	}
	return v.Get(name), nil
}
