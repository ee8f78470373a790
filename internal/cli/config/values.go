package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/source"
)

const (
	// toggleKind is the type by which pflag knows a flag without an argument.
	toggleKind = "bool"
	maxWorkers = 1024
)

// scalar is a pflag.Value made of a parser and a printer.
type scalar[T any] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
	print  func(T) string
}

func (v *scalar[T]) Type() string   { return v.kind }
func (v *scalar[T]) String() string { return v.print(*v.target) }

func (v *scalar[T]) Set(text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return errors.New("the value is empty; give one, or leave the setting out")
	}
	value, err := v.parse(text)
	if err != nil {
		return err
	}
	*v.target = value
	return nil
}

// unexpected is the error for a value of the wrong form.
func unexpected(text, expected string) error {
	return fmt.Errorf("expected %s, not %.200q", expected, HideSecrets(text))
}

func asIs(text string) string { return text }

func text(target *string, kind string) pflag.Value {
	return &scalar[string]{target, kind, func(text string) (string, error) { return text, nil }, asIs}
}

func toggle(target *bool) pflag.Value {
	parse := func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, unexpected(text, "true or false")
	}
	return &scalar[bool]{target, toggleKind, parse, strconv.FormatBool}
}

type option[T comparable] struct {
	name  string
	value T
}

func choice[T comparable](target *T, options []option[T]) pflag.Value {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = option.name
	}
	parse := func(text string) (T, error) {
		for _, option := range options {
			if strings.EqualFold(text, option.name) {
				return option.value, nil
			}
		}
		return *target, fmt.Errorf("%w; the nearest is %q", unexpected(text, strings.Join(names, " or ")), Nearest(text, names))
	}
	name := func(value T) string {
		for _, option := range options {
			if value == option.value {
				return option.name
			}
		}
		return ""
	}
	return &scalar[T]{target, strings.Join(names, "|"), parse, name}
}

// either is a choice between two words, of which the second sets target.
func either(target *bool, off, on string) pflag.Value {
	return choice(target, []option[bool]{{off, false}, {on, true}})
}

func count(target *int, least, most int) pflag.Value {
	parse := func(text string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		if err != nil || n < least || n > most {
			return 0, unexpected(text, fmt.Sprintf("a whole number from %d to %d", least, most))
		}
		return n, nil
	}
	return &scalar[int]{target, "n", parse, strconv.Itoa}
}

func size(target *int, least uint64) pflag.Value {
	parse := func(text string) (int, error) {
		n, err := humanize.ParseBytes(strings.ReplaceAll(text, "_", ""))
		// 1,5MB and 1.000 mean different sizes in different countries.
		_, notNumber := strconv.ParseFloat(text, 64)
		ambiguous := strings.Contains(text, ",") || notNumber == nil && strings.Contains(text, ".")
		inRange := least <= n && n <= math.MaxInt32
		if err != nil || ambiguous || !inRange {
			return 0, unexpected(text, "a size under 2GiB, such as 500000, 512KiB or 4MiB")
		}
		return int(n), nil
	}
	short := func(n int) string {
		if n > 0 && n%humanize.MiByte == 0 {
			return fmt.Sprintf("%dMiB", n/humanize.MiByte)
		}
		return strconv.Itoa(n)
	}
	return &scalar[int]{target, "size", parse, short}
}

// position takes the forms of offsets.Request.To.
func position(target *string) pflag.Value {
	parse := func(text string) (string, error) {
		if word := strings.ToLower(text); word == "now" || word == "earliest" {
			return word, nil
		}
		p, err := source.ParsePosition(text)
		if err != nil || p.IsZero() {
			return "", unexpected(text, "now, earliest or an LSN such as 0000002a:00000b58:0003")
		}
		return p.Hex(), nil
	}
	return &scalar[string]{target, "position", parse, asIs}
}
