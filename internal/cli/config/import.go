package config

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/credential"
)

// ImportSettings are those of the import-debezium command.
type ImportSettings struct {
	Worker, Output            string
	OffsetsTopic, OffsetsFile string
	// Set has items of the form property=value.
	Set, Accept    []string
	StoppedCleanly bool
	Quiet          time.Duration
	Offline        bool
	// Connector picks one of several by its name.
	Connector string
	// Connect is the login to Kafka Connect's REST API.
	Connect credential.HTTP
}

func (s *Settings) importSettings() []setting {
	i := &s.Import
	i.Output, i.Quiet = "ctcast.yaml", 10*time.Second
	return slices.Concat([]setting{
		{Import, "offline", toggle(&i.Offline), "only say what would change for each connector; this needs no database, broker or stopped connector"},
		{Import, "connector", text(&i.Connector, "name"), "name of the connector to import, if the file or Kafka Connect has several"},
		{Import, "worker", text(&i.Worker, "file"), "the Connect worker's properties file or Strimzi's KafkaConnect, which names its converters, brokers and offsets topic"},
		{Import, "output", text(&i.Output, "file"), "settings file to write; an existing file is never replaced"},
		{Import, "set", (*assignments)(&i.Set), "replace one of the connector's properties for this import; may be repeated"},
		{Import, "accept", &list{target: &i.Accept, kind: "names"}, "differences from Debezium to accept although consumers will notice them; the import prints the name of each that stops it"},
		{Import, "offsets-topic", text(&i.OffsetsTopic, "name"), "topic in which Kafka Connect keeps the connector's offsets (default: the worker's, or connect-offsets)"},
		{Import, "offsets-file", text(&i.OffsetsFile, "file"), "file with the connector's offsets as JSON, to read in place of Connect's offsets topic"},
		{Import, "stopped-cleanly", toggle(&i.StoppedCleanly), "confirm that the connector was stopped cleanly, and so stored its last offset"},
		{Import, "quiet-for", durationOrZero(&i.Quiet), "how long the connector's offset and topics must stay unchanged before the import goes ahead"},
		{Import, "connect-user", text(&i.Connect.User, "name"), "user name for Kafka Connect's REST API; replaces one in the URL"},
		{Import, "connect-password", rotating(&i.Connect.Password), "password of --connect-user"},
		{Import, "connect-token", rotating(&i.Connect.Bearer.Token), "bearer token for Kafka Connect's REST API"},
	}, tlsSettings(Import, "connect", &i.Connect.TLS))
}

// assignments is a flag whose values are never split, as they may have commas.
type assignments []string

func (a *assignments) Type() string { return "property=value" }

// String is empty, since a value may be a secret.
func (a *assignments) String() string { return "" }

func (a *assignments) Set(text string) error {
	if !strings.Contains(text, "=") {
		return errors.New("write it as property=value")
	}
	*a = append(*a, text)
	return nil
}
