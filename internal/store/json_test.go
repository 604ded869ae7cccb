package store

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/govalues/decimal"
	"github.com/stretchr/testify/require"

	"github.com/hookporter/hookporter/internal/alert"
	"github.com/hookporter/hookporter/internal/discrepancy"
	"github.com/hookporter/hookporter/internal/event"
	"github.com/hookporter/hookporter/internal/ledger"
)

// fill gives most of a value's fields random contents.
func fill(r *rand.Rand, v reflect.Value) {
	if !v.CanSet() || r.IntN(5) == 0 {
		return
	}
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.UnixMicro(r.Int64N(1 << 51)).UTC()))
		return
	case decimal.Decimal:
		v.Set(reflect.ValueOf(decimal.MustNew(r.Int64N(1e12), r.IntN(4))))
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case reflect.String:
		v.SetString([]string{"ORD-1", "<é>\x00\u2028\"\\", "\xff"}[r.IntN(3)])
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(r, v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(r, key)
		fill(r, value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(r, v.Field(i))
		}
	}
}

func TestEveryStoredFormIsReadAsItsWriterWouldReadIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, form := range []any{event.Content{}, event.Progress{}, event.Step{}, ledger.Record{}, Endpoint{}, discrepancy.Discrepancy{}, alert.Alert{}} {
		for range 300 {
			written, want, got := reflect.New(reflect.TypeOf(form)), reflect.New(reflect.TypeOf(form)), reflect.New(reflect.TypeOf(form))
			fill(r, written.Elem())
			data, err := json.Marshal(written.Interface())
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, want.Interface()), "%s", data)
			require.NoError(t, decode(data, got.Interface()), "%s", data)
			require.Equal(t, want.Interface(), got.Interface())
		}
	}
}
