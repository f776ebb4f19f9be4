//go:build unix

package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// killTree kills the process group that process leads.
func killTree(process *os.Process) error {
	err := syscall.Kill(-process.Pid, syscall.SIGKILL)
	if errors.Is(err, syscall.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

// interrupt asks process and its descendants to stop. They are in our own group,
// so only the table of processes tells which they are.
func interrupt(process *os.Process) error {
	table, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=").Output() // Without it, the process itself still ends.
	if err := process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	children := map[int][]int{}
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		if _, err := fmt.Sscan(line, &pid, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	descendants := children[process.Pid]
	for i := 0; i < len(descendants); i++ {
		_ = syscall.Kill(descendants[i], syscall.SIGTERM) // It may have ended.
		descendants = append(descendants, children[descendants[i]]...)
	}
	return nil
}
