package codec

import (
	"math"
	"strconv"
	"testing"
)

func TestATimeInFinerUnitsIsSpeltLikeAnyNumber(t *testing.T) {
	for _, millis := range []int64{0, 1, -1, 1000, 1_900_000_000_123, -62_135_596_800_000, math.MaxInt64 / 1000, math.MinInt64} {
		var numbers numberWriter
		var got, want []byte
		for _, number := range []int64{millis, millis * 1e3, millis * 1e6, millis*1e9 + 1} {
			got = append(numbers.append(got, converter{json: true}, number), ' ')
			want = append(strconv.AppendInt(want, number, 10), ' ')
		}
		if string(got) != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
