package dedup

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
)

// junctionData returns the REPARSE_DATA_BUFFER of a Windows junction to target,
// which is an absolute path with a drive letter or a volume GUID.
func junctionData(target string) ([]byte, error) {
	local := strings.TrimPrefix(strings.TrimPrefix(target, `\\?\`), `\\.\`)
	if strings.HasPrefix(local, `\\`) || strings.HasPrefix(strings.ToUpper(local), `UNC\`) {
		return nil, errors.New("a junction cannot lead to a network share")
	}
	substitute, shown := utf16.Encode([]rune(`\??\`+local+"\x00")), utf16.Encode([]rune(target+"\x00"))
	const mountPointTag, maxSize = 0xA0000003, 16 << 10
	names := 2 * (len(substitute) + len(shown))
	if 16+names > maxSize {
		return nil, errors.New("the path is too long for a junction")
	}
	data := binary.LittleEndian.AppendUint32(nil, mountPointTag)
	// The data's length, a reserved word, then each name's offset and length.
	for _, field := range []int{8 + names, 0, 0, 2*len(substitute) - 2, 2 * len(substitute), 2*len(shown) - 2} {
		data = binary.LittleEndian.AppendUint16(data, uint16(field)) // Bounded above.
	}
	return binary.Append(data, binary.LittleEndian, append(substitute, shown...))
}
