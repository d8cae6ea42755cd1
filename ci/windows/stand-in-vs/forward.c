/* A stand-in for cl.exe, link.exe and their kin: runs the real clang-cl or lld-link inside zig.exe, with PREFIX before
   our own arguments, and returns its exit code. */
#include <wchar.h>
#include <windows.h>

int main(void) {
    static wchar_t line[40000];
    const wchar_t *arguments = GetCommandLineW();
    for (int quoted = 0; *arguments && (quoted || (*arguments != L' ' && *arguments != L'\t')); arguments++)
        quoted ^= *arguments == L'"';
    _snwprintf(line, 39999, L"C:\\zig\\zig.exe %ls%ls", L"" PREFIX, arguments);
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION process;
    if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process)) return 127;
    DWORD code = 1;
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    return code;
}
