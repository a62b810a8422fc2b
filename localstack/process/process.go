// Package process runs the local stack's child processes and makes sure that they end with it.
package process

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// stopGrace lets a function finish and record the runs that it has started.
const stopGrace = 10 * time.Second

// Spec describes a child process.
type Spec struct {
	Args []string
	Env  []string
	// Inherit are files that the child keeps open.
	Inherit []*os.File
	// Output receives each line of standard output and standard error.
	Output func(line string)
}

// Process is a running child.
type Process struct {
	PID int
	// Done is closed once the child has ended and all its output has been passed on.
	Done chan struct{}
	// Err tells how it ended.
	Err error
}

// Start starts a child in a process group of its own, so that Ctrl-C reaches only the stack, which stops its
// children in order. When ctx ends the child gets SIGTERM and, if that is not enough, SIGKILL.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	reader, writer := io.Pipe()
	command := exec.CommandContext(ctx, spec.Args[0], spec.Args[1:]...)
	command.Env = spec.Env
	command.ExtraFiles = spec.Inherit
	command.Stdout, command.Stderr = writer, writer
	command.SysProcAttr = attributes()
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = stopGrace
	if err := command.Start(); err != nil {
		return nil, err
	}

	child := &Process{PID: command.Process.Pid, Done: make(chan struct{})}
	go func() {
		child.Err = command.Wait()
		_ = writer.Close()
	}()
	go func() {
		defer close(child.Done)
		for lines := bufio.NewReader(reader); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			spec.Output(line[:len(line)-1])
		}
	}()
	return child, nil
}

// Kill ends the child at once.
func (p *Process) Kill() {
	_ = syscall.Kill(-p.PID, syscall.SIGKILL)
}
