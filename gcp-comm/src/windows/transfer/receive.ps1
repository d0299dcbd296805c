# Stores the frames on standard input at $top. A file gets its name once it is whole.
$in = New-Object IO.BinaryReader ([Console]::OpenStandardInput())
function Take($count) {
    $bytes = $in.ReadBytes($count)
    if ($bytes.Length -lt $count) { throw 'the stream was cut off' }
    # The comma keeps PowerShell from taking the array apart.
    , $bytes
}
$file = $draft = $null
try {
    do {
        $head = Take 5
        $length = [BitConverter]::ToUInt32($head, 1)
        if ($length -gt 256KB) { throw 'the stream is damaged: a frame is too long' }
        $body = Take $length
        Seal $head $body
        if ("$(Take 32)" -ne "$seal") { throw 'the stream is damaged: its SHA-256 differs' }
        $kind = $head[0]
        if ($kind -le 2) { $path = [IO.Path]::Combine($top, $utf8.GetString($body)) }
        if ($kind -eq 1) { [void][IO.Directory]::CreateDirectory($path) }
        if ($kind -eq 2) {
            NoFolder $path
            $folder = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($path))
            $draft = [IO.Path]::Combine($folder.FullName, '.upload-' + [IO.Path]::GetRandomFileName())
            $file = [IO.File]::Create($draft)
        }
        if ($kind -eq 3) { $file.Write($body, 0, $length) }
        if ($kind -eq 4) {
            $file.Close()
            if ([IO.File]::Exists($path)) { [IO.File]::Replace($draft, $path, [NullString]::Value) }
            else { [IO.File]::Move($draft, $path) }
            $file = $null
        }
    } until ($kind -eq 5)
} finally {
    # Closing fails on a full disk.
    if ($file) { try { $file.Close() } finally { [IO.File]::Delete($draft) } }
}
