package codec_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ctcast/ctcast/schema"
)

func TestRegisteredSchemaKeepsItsID(t *testing.T) {
	server := srfake.New()
	t.Cleanup(server.Close)
	registry, err := schema.NewRegistry(" " + strings.TrimPrefix(server.URL(), "http://") + "/\r\n")
	if err != nil {
		t.Fatal(err)
	}
	text := newEncoder(t, keyedByEveryKind()).KeySchema()
	first, firstErr := registry.Register(t.Context(), "orders-key", text)
	second, secondErr := registry.Register(t.Context(), "orders-key", text)
	stored, err := registry.Schema(t.Context(), first)
	if err := errors.Join(registry.Ping(t.Context()), firstErr, secondErr, err); err != nil || first != second {
		t.Fatalf("ids %d and %d (%v)", first, second, err)
	}
	wantDifferences(t, text, stored)
	if _, err := registry.Schema(t.Context(), first+1); !errors.Is(err, schema.ErrNotFound) {
		t.Errorf("unknown id: %v", err)
	}
}
