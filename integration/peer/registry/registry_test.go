package registry_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/peer/registry"
)

func start(t *testing.T) *sr.Client {
	t.Helper()
	server, err := registry.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	client, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func record(fields string) sr.Schema {
	return sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + fields + `]}`}
}

func status(err error) int {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func TestCompatibilityLevelDecidesWhatRegisters(t *testing.T) {
	const (
		number   = `{"name":"a","type":"int"}`
		wider    = `{"name":"a","type":"long"}`
		text     = `{"name":"a","type":"string"}`
		other    = `{"name":"b","type":["null","int"],"default":null}`
		cents    = `{"name":"a","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}`
		mills    = `{"name":"a","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":3}}`
		optional = `{"name":"a","type":"string","default":""}`
	)
	for _, tc := range []struct {
		name     string
		level    sr.CompatibilityLevel
		versions []string
		accepted bool
	}{
		{"default_takes_an_optional_field", 0, []string{number, number + "," + other}, true},
		{"default_takes_a_wider_type", 0, []string{number, wider}, true},
		{"default_takes_another_scale", 0, []string{cents, mills}, true},
		{"default_refuses_another_type", 0, []string{number, text}, false},
		{"forward_refuses_a_wider_type", sr.CompatForward, []string{number, wider}, false},
		{"full_refuses_a_narrower_type", sr.CompatFull, []string{wider, number}, false},
		{"none_takes_anything", sr.CompatNone, []string{number, text}, true},
		{"backward_sees_only_the_last", sr.CompatBackward, []string{number, other, optional}, true},
		{"transitive_sees_all", sr.CompatBackwardTransitive, []string{number, other, optional}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			client, ctx := start(t), t.Context()
			if tc.level != 0 {
				if err := client.SetCompatibility(ctx, sr.SetCompatibility{Level: tc.level}, "s")[0].Err; err != nil {
					t.Fatal(err)
				}
			}
			last := len(tc.versions) - 1
			for _, fields := range tc.versions[:last] {
				if _, err := client.CreateSchema(ctx, "s", record(fields)); err != nil {
					t.Fatal(err)
				}
			}
			verdict, err := client.CheckCompatibility(ctx, "s", -2, record(tc.versions[last]))
			if err != nil || verdict.Is != tc.accepted {
				t.Errorf("the check said %v, %v; want %v", verdict, err, tc.accepted)
			}
			_, err = client.CreateSchema(ctx, "s", record(tc.versions[last]))
			if tc.accepted && err != nil || !tc.accepted && status(err) != http.StatusConflict {
				t.Errorf("registering gave %v; want accepted = %v", err, tc.accepted)
			}
		})
	}
}

func TestAnEarlierVersionKeepsItsID(t *testing.T) {
	client := start(t)
	var ids []int
	for _, kind := range []string{"int", "long", "int"} {
		created, err := client.CreateSchema(t.Context(), "s", record(`{"name":"a","type":"`+kind+`"}`))
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, created.ID)
	}
	if ids[0] != ids[2] || ids[0] == ids[1] {
		t.Errorf("ids are %v", ids)
	}
}

func TestInvalidAvroIsRefused(t *testing.T) {
	_, err := start(t).CreateSchema(t.Context(), "s", sr.Schema{Schema: `{"type":"nope"}`})
	if status(err) != http.StatusUnprocessableEntity {
		t.Errorf("got %v, want status 422", err)
	}
}
