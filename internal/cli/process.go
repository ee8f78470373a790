package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// Process is what a command gets from the operating system.
type Process struct {
	// Args leaves out the program's name. Environ is in the form of os.Environ.
	Args, Environ  []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Program runs until it is done or ctx ends, and returns an exit code.
type Program func(ctx context.Context, process Process) int

// Main runs a program in this process and returns its exit code. SIGINT or
// SIGTERM ends the program's context; after a second one Main returns at once.
func Main(program Program) int {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	process := Process{Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	return supervise(program, process, signals)
}

func supervise(program Program, process Process, signals <-chan os.Signal) int {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	exit := make(chan int, 1)
	go func() { exit <- program(ctx, process) }()
	for {
		select {
		case code := <-exit:
			return code
		case <-signals:
			if ctx.Err() != nil {
				// Nothing is printed, as a blocked stderr may be what holds the program.
				return exitFailed
			}
			stop()
		}
	}
}
