package kafka_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

func TestAnyTableGetsAValidTopicName(t *testing.T) {
	if got, want := kafka.TopicName("p", "shop-eu", "dbo", "North Co$größe"), "p.shop-eu.dbo.North_Co_gr__e"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	long := strings.Repeat("x", 128)
	a, b := kafka.TopicName("p", long, long, "a"), kafka.TopicName("p", long, long, "b")
	if a == b || kafka.CheckTopicName(a) != nil {
		t.Errorf("long names became %s and %s", a, b)
	}
}

func TestNamesOutsideASCIIGetAFixedHash(t *testing.T) {
	for table, want := range map[string]string{"Order Details": "p.shop.dbo.Order_Details", "仓库": "p.shop.dbo.__-9ed68ffa", "发票": "p.shop.dbo.__-92fe6499"} {
		if got := kafka.DistinctTopicName("p", "shop", "dbo", table); got != want {
			t.Errorf("%s became %s, not %s", table, got, want)
		}
	}
}

func TestInvalidTopicNamesAreRefused(t *testing.T) {
	for _, name := range []string{"", "..", "a b", "é", strings.Repeat("x", 250)} {
		if kafka.CheckTopicName(name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
