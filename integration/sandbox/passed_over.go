package sandbox

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/words"
)

const (
	// unsupportedNumber is the simulator's error about what it lacks. After keepGoingSQL, it is a mere message.
	unsupportedNumber = 40517
	unsupportedPrefix = "The simulator does not support "
	keepGoingSQL      = "SET SIMULATOR_KEEP_GOING ON"
)

// passedOver lists the statements that the simulator did not run, by what it lacks for them.
type passedOver map[string][]string

func (p passedOver) add(message, scriptName string, line int, text string) {
	const longest = 80
	lack := strings.TrimSuffix(strings.TrimPrefix(message, unsupportedPrefix), ".")
	// A string may be a password, or a row's value.
	beginning, _, _ := strings.Cut(text, "'")
	beginning = strings.Join(strings.Fields(beginning), " ")
	p[lack] = append(p[lack], fmt.Sprintf("%s, line %d: %.*s", scriptName, line, longest, beginning))
}

func (p passedOver) print(out io.Writer) error {
	if len(p) == 0 {
		return nil
	}
	var report strings.Builder
	report.WriteString("Passed over what the simulator does not support:\n")
	for _, lack := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&report, "  %s (%d)\n", words.Printable(lack), len(p[lack]))
		for _, statement := range p[lack] {
			fmt.Fprintf(&report, "    %s\n", words.Printable(statement))
		}
	}
	_, err := io.WriteString(out, report.String())
	return err
}
