package torture_test

import (
	"regexp"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

func cutKafka(f *fault) {
	f.strike()
	for _, proxy := range f.Cluster.Proxies {
		proxy.Cut()
	}
}

func blackHoleKafka(f *fault)   { f.breakKafka((*harness.Proxy).BlackHole) }
func loseKafkaReplies(f *fault) { f.breakKafka((*harness.Proxy).DropReplies) }

// breakKafka breaks the way to one, two or all of the brokers.
func (f *fault) breakKafka(how func(*harness.Proxy)) {
	var proxies []*harness.Proxy
	all := f.Cluster.Proxies
	for _, i := range f.random.Perm(len(all))[:1+f.random.IntN(len(all))] {
		proxies = append(proxies, all[i])
	}
	f.strike()
	f.swallow(how, func() {}, proxies...)
	f.linger()
	for _, proxy := range proxies {
		proxy.Heal()
	}
}

// swallow breaks links, and returns once that has cost ctcast some data.
func (f *fault) swallow(how func(*harness.Proxy), provoke func(), proxies ...*harness.Proxy) {
	lost := func() (bytes int64) {
		for _, proxy := range proxies {
			bytes += proxy.LostBytes()
		}
		return bytes
	}
	before := lost()
	for _, proxy := range proxies {
		how(proxy)
	}
	provoke()
	f.await("ctcast to use the broken link", func() bool { return lost() > before })
}

// cutSource cuts while ctcast waits for a reply.
func cutSource(f *fault) {
	f.strike()
	f.swallow((*harness.Proxy).DropReplies, func() {}, f.victim.source)
	f.victim.source.Heal()
}

func blackHoleSource(f *fault) {
	f.strike()
	f.swallow((*harness.Proxy).BlackHole, func() {}, f.victim.source)
	f.linger()
	f.victim.source.Heal()
}

// cutRegistry cuts a request that the registry has carried out. A snapshot makes ctcast send one.
func cutRegistry(f *fault) {
	f.strike()
	defer setApart(f.victim.tables...)()
	generation := f.tableRecord().Int("generation")
	f.swallow((*harness.Proxy).DropReplies, func() { f.requestSnapshot() }, f.victim.registry)
	f.victim.registry.Heal()
	f.awaitStartAfter(generation)
}

func blackHoleRegistry(f *fault) {
	f.strike()
	defer setApart(f.victim.tables...)()
	generation := f.tableRecord().Int("generation")
	f.swallow((*harness.Proxy).BlackHole, func() { f.requestSnapshot() }, f.victim.registry)
	f.linger()
	f.victim.registry.Heal()
	f.awaitStartAfter(generation)
}

// refuseRegistry keeps the registry down until a table is held for its new schema, or
// until another fault has ended the pipeline, which cannot start without the registry.
func refuseRegistry(f *fault) {
	f.strike()
	defer setApart(f.victim.tables...)()
	refusal := regexp.MustCompile(`pipeline=` + f.victim.Name + ` error="cannot reach the schema registry`)
	failedStarts := func() (n int) {
		for _, m := range f.copies {
			n += len(refusal.FindAllStringIndex(m.Stderr(), -1))
		}
		return n
	}
	before := failedStarts()
	f.victim.registry.Refuse()
	old := f.addInstance()
	f.await("a hold for the registry", func() bool { return f.tableRecord().Has("hold") || failedStarts() > before })
	f.sleep(0, time.Second)
	f.victim.registry.Heal()
	f.dropInstance(old)
}
