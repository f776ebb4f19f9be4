package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// createNoWindow gives a process a console that is not the user's.
const createNoWindow = 0x08000000

func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: createNoWindow}
}

// killTree kills process and its descendants.
func killTree(process *os.Process) error {
	if exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(process.Pid)).Run() != nil {
		return process.Kill()
	}
	return nil
}

func interrupt(process *os.Process) error { return killTree(process) }

// copyOutput leaves the output to package exec, since these pipes have no deadlines.
func copyOutput(*exec.Cmd) (finish func() error, err error) { return func() error { return nil }, nil }
