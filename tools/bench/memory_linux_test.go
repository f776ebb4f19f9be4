package main

import (
	"bufio"
	"os/exec"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestMemoryTellsAProcessFromItsChildren(t *testing.T) {
	testserver.Require(t, "sh", "head", "tr")
	const held = 16 << 20
	// The subshell holds the text until its input ends.
	cmd := exec.Command("sh", "-c", `(text=$(head -c 16777216 /dev/zero | tr '\0' x); echo ready; read -r _); true`)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer func() {
		must(t, stdin.Close())
		must(t, cmd.Wait())
	}()
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)

	own, family := highWater(cmd.Process.Pid), familySize(map[int]bool{cmd.Process.Pid: true})
	if own == 0 || own >= held || family < held {
		t.Errorf("own %d, with children %d; the child holds %d", own, family, held)
	}
}
