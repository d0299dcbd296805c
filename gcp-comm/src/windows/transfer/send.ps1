# Writes $top to standard output as frames, after the greeting $args[2].
# $args[1] says whether it must be a file or a folder.
$out = New-Object IO.BufferedStream ([Console]::OpenStandardOutput()), 256KB
function Put($bytes) { $out.Write($bytes, 0, $bytes.Length) }
function Frame($kind, $body = $utf8.GetBytes('')) {
    $head = [byte[]](@($kind) + [BitConverter]::GetBytes($body.Length))
    Seal $head $body
    Put $head; Put $body; Put $seal
}
function SendFile($path, $name) {
    # Sharing lets a log be read while it is being written.
    $in = New-Object IO.BinaryReader ([IO.File]::Open($path, 'Open', 'Read', 'ReadWrite, Delete'))
    Frame 2 $utf8.GetBytes($name)
    while (($body = $in.ReadBytes(64KB)).Length) { Frame 3 $body }
    $in.Close()
    Frame 4
}
function SendFolder($path, $name, $depth) {
    if ($depth -gt 100) { throw "$name is too deep: do links form a loop?" }
    Frame 1 $utf8.GetBytes($name)
    foreach ($item in [IO.Directory]::GetFileSystemEntries($path)) {
        $below = "$name/$([IO.Path]::GetFileName($item))".TrimStart('/')
        if ([IO.Directory]::Exists($item)) { SendFolder $item $below ($depth + 1) }
        else { SendFile $item $below }
    }
}
Put $utf8.GetBytes("`n$($args[2])`n")
if ($args[1] -eq 'file') { NoFolder $top; SendFile $top '' }
elseif ([IO.Directory]::Exists($top)) { SendFolder $top '' 0 }
else { throw [IO.DirectoryNotFoundException]'no such folder' }
Frame 5
$out.Flush()
