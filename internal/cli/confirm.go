package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// confirm asks a question if the input is a terminal. A script is not asked.
func (a *app) confirm(ctx context.Context, question string) error {
	input, isFile := a.Stdin.(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) {
		return nil
	}
	if _, err := fmt.Fprint(a.Stderr, question+" [y/N] "); err != nil {
		return err
	}
	// A read from a terminal cannot be cancelled, and must not keep Ctrl-C from ending the command.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(input).ReadString('\n') // no line is no consent
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed, so nothing was changed")
}
