@echo off
rem A stand-in for vcvarsall.bat. As the real one does, it takes the newest toolset and SDK unless it is told which, and
rem reports an error with exit code 0.
set "VCINSTALLDIR=%~dp0..\..\"
set "WindowsSdkDir=%ProgramFiles(x86)%\Windows Kits\10\"
set /p NEWEST=<"%~dp0Microsoft.VCToolsVersion.default.txt"
if "%VCToolsVersion%"=="" set "VCToolsVersion=%NEWEST%"
set NEWEST=
set "WindowsSDKVersion=10.0.26100.0\"
set "VSCMD_ARG_TGT_ARCH=%1"
if not "%2"=="" set "WindowsSDKVersion=%2\"
rem cmd splits `-vcvars_ver=14.44` at the equals sign.
if "%3"=="-vcvars_ver" set "VCToolsVersion=%4"
set "VCToolsInstallDir=%VCINSTALLDIR%Tools\MSVC\%VCToolsVersion%\"
if exist "%VCToolsInstallDir%damaged" goto damaged
set "Path=%VCToolsInstallDir%bin\HostX64\x64;%Path%"
set "INCLUDE=%VCToolsInstallDir%include;%WindowsSdkDir%include\%WindowsSDKVersion%ucrt"
set "LIB=%VCToolsInstallDir%lib\x64"
echo [vcvarsall.bat] Environment initialized for: '%1'
exit /b 0

:damaged
echo [ERROR:vcvars.bat] Toolset directory for version '%VCToolsVersion%' was not found.
set VCToolsVersion=
set VCToolsInstallDir=
exit /b 0
